- func : vector
  args : (x)
  body : |
    assert x.ndim == 1, f"x must be a vector, got shape {x.shape}"
    return x.shape[0]

- func : clamp
  args : (value, low, high)
  body : |
    if value < low:
        return low
    if value > high:
        return high
    return value

- func : divide
  args : (a, b)
  body : return a // b, a % b

- func : put
  args : (target, row, column, value)
  body : target[row, column] = value

- func : doubled_shape
  args : (source, result)
  body : |
    n = vector(source)
    result.shape = (2 * n,)

- func : repeat_twice
  args : (source, result)
  body : |
    for i in range(2 * len(source)):
        result[i] = source[i // 2]

- func : doubled
  args : (target, i)
  body : |
    target[i] *= 2
    return target[i]
