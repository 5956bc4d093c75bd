- function : one.scale
  args : |
    (x: Tensor)
  invoke : return ops.scale(x, 1.0) + x

- function : one.twice
  args : |
    (x: Tensor)
  invoke : return ops.scale(x, 2.0)

- function : two.scale
  args : |
    (x: Tensor)
  invoke : return ops.scale(x, 2.0)

- function : two.big
  args : |
    (x: Tensor)
  invoke : return ops.big(x, 100)
