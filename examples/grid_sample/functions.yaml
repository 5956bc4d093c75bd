- func : pixel
  args : (coordinate, size, padding_mode, align_corners)
  doc : The place on an axis of `size` pixels that a coordinate reads, where 0 is the centre of the first pixel.
  body : |
    first, span = (0.0, size - 1) if align_corners else (-0.5, size)
    distance = (coordinate + 1) / 2 * span
    if padding_mode == "zeros":
        return first + distance
    if padding_mode == "reflection" and span > 0:
        distance = distance % (2 * span)
        distance = distance if distance <= span else 2 * span - distance
    place = first + distance
    return 0.0 if place <= 0 else size - 1.0 if place >= size - 1 else place

- func : neighbours
  args : (place, size)
  doc : The two pixels around a place in [-1, size), and their weights. One that is outside has the weight 0.
  body : |
    low = floor(place)
    share = place - low
    return max(low, 0), min(low + 1, size - 1), 1 - share if low >= 0 else 0.0, share if low + 1 < size else 0.0
