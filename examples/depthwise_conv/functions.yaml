- func : pair
  args : (values, name, least)
  body : |
    assert len(values) == 2, f"{name} must have length 2, got {values}"
    assert values[0] >= least and values[1] >= least, f"{name} must be at least {least}, got {values}"
    return values[0], values[1]

- func : positions
  args : (size, k, stride, padding, dilation)
  doc : How many places a filter of k taps has on an axis.
  body : |
    room = size + 2 * padding - dilation * (k - 1) - 1
    assert k >= 1 and room >= 0, f"{k} taps, {dilation} apart, do not fit an axis of length {size} with padding {padding}"
    return room // stride + 1

- func : taps
  args : (start, count, step, size)
  doc : Those k below `count` for which start + k × step lies on an axis of `size`.
  body : return range(max(-(start // step), 0), min((size - 1 - start) // step + 1, count))
