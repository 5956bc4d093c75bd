- func : bins
  args : (first, last, count, spatial_scale, sampling_ratio, aligned)
  doc : Splits one side of a region into `count` bins. Gives its start, a bin's length, and the samples in a bin.
  body : |
    length = (last - first) * spatial_scale
    each = (length if aligned else max(length, 1.0)) / count
    return first * spatial_scale - (0.5 if aligned else 0.0), each, sampling_ratio if sampling_ratio > 0 else ceil(each)

- func : neighbours
  args : (place, size)
  doc : The two pixels around a place, which is first moved into the image, and the weight of the second.
  body : |
    inside = min(max(place, 0.0), size - 1.0)
    low = floor(inside)
    return low, min(low + 1, size - 1), inside - low
