# Early exits, views, scratch arrays, bits, broadcasts and lists, for tests/language/test_flow.py.

- op : newton_root
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
  kernel :
    dtypes : [float64]
    body : |
      for i in range(N):
          square = x[i] * x[i] + 1
          root = square
          while abs(root * root - square) > 1e-13 * square:
              root = (root + square / root) / 2
          out[i] = root
  backward : auto
  examples :
    - {x: [5]}

- op : product_until
  args : (Tensor x, double stop)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = ()
  kernel :
    dtypes : [float64]
    body : |
      product = 1.0
      for n, d in grid(N, D):
          if x[n, d] < 0:
              if d > 0:
                  continue
              product *= 2
          if x[n, d] > stop:
              break
          product *= x[n, d]
      out[()] = product
  backward : auto
  examples :
    - {x: [3, 4], stop: 1.2}

- op : scale_by_count
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
  kernel :
    dtypes : [float64]
    body : |
      count = 1.0
      for i in range(N):
          out[i] = count * x[i]
          if x[i] > 0:
              count += x[i]
  backward : auto
  examples :
    - {x: [6]}

- op : searches
  args : (Tensor x, int k)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      assert k >= 1
      out.shape = (N, 5)
  kernel :
    dtypes : [float64]
    body : |
      for n in range(N):
          out[n, 0], out[n, 1] = first_above(x[n, :])
          out[n, 2:] = find_in_table(x, x[n, D - 1]), collatz_steps(k + n), first_multiple(k + n)
  backward : auto
  examples :
    - {x: [3, 4], k: 6}

- op : first_square
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = ()
  kernel :
    dtypes : [float64]
    body : |
      found = -1
      for found in range(2 ** 62):
          if x[found * found] > 0:
              break
      out[()] = found
  examples :
    - {x: {value: [0, -1, 5, 5, 2]}}

- op : spin
  args : (Tensor x, bool counted)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
  kernel :
    dtypes : [float64]
    body : |
      value = x[0]
      if counted:
          for i in range(2 ** 62):
              value = cos(value) if x[0] < 5 else value
      while x[0] < 5:
          value = cos(value)
      out[0] = value
  examples :
    - {x: {value: [7]}, counted: false}

- op : backwards
  args : (Tensor x, int k)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (4,)
  kernel :
    dtypes : [float64]
    body : |
      for i in reversed(window(k, 3, N, 2)):
          out[0] = 10 * out[0] + x[i]
      for i, j in reversed(grid(2, range(1, 3))):
          out[1] = 10 * out[1] + 2 * i + j
      for place, (a, b) in enumerate(reversed(zip(x, range(N)))):
          out[2] += place * a * b
      for digit in reversed((1, 2, 3)):
          if digit == k:
              break
          out[3] = 10 * out[3] + digit
  backward : auto
  examples :
    - {x: [6], k: -1}

- op : padded_shape
  args : (Tensor x, int axis)
  output : Tensor(out)
  infer_meta :
    body : |
      assert 1 <= x.ndim <= 2
      shape = [*x.shape]
      length = 1
      while length < shape[axis]:
          length <<= 1
      shape[axis] = length
      out.shape = shape
  kernel :
    dtypes : [float64]
    body : |
      for at in grid(*x.shape):
          out[at] = x[at]
  examples :
    - {x: [3, 5], axis: -1}

- op : slices
  args : (Tensor x, int start, int stop)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (N, 3)
  kernel :
    dtypes : [float64]
    body : |
      for n in range(N):
          part = x[n, start:stop]
          out[n, :] = len(part), sum(part), sum(x[n:, :].reshape((N - n) * D)[1:3])
  backward : auto
  examples :
    - {x: [3, 6], start: 1, stop: 4}

- op : shift_rows
  args : (Tensor x, int length)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (N, D)
  kernel :
    dtypes : [float64]
    body : |
      out[:, :] = x
      out[1:, :] = out[:length, :]
      out[0, :] = -1
      first, second = out[N - 1, :2]
      out[N - 1, 0], out[N - 1, 1] = second, first
  backward : auto
  examples :
    - {x: [3, 4], length: 2}

- op : diffuse
  args : (Tensor x, int steps)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
  kernel :
    dtypes : [float64]
    body : |
      old, new = [v for v in x], [0.0] * N
      kept = old
      for _ in range(steps):
          for i in range(N):
              new[i] = old[i] * old[(i + 1) % N]
          old, new = new, old
      for i in range(N):
          out[i] = old[i] + 1000 * kept[i]
  backward : auto
  examples :
    - {x: [4], steps: 3}

- op : widening
  args : (Tensor x, int64_t big)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (3,)
      out.dtype = "int64"
  kernel :
    dtypes : [float32]
    body : |
      whole, mixed, flags = [-1] * 2, full(2, 0), [False] * N
      whole[1] = big
      mixed[0] = x[0]
      flags[0] = x[0] > 0
      out[0], out[1], out[2] = whole[1], mixed[0] * 4, sum(flags)
  examples :
    - {x: [3], big: 7}

- op : order
  args : (Tensor x)
  output : Tensor(out), Tensor(places)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = places.shape = (N,)
      places.dtype = "int64"
  kernel :
    dtypes : [float64]
    body : |
      out[:] = sorted(x)
      places[:] = argsort(x[i] for i in range(N))
  backward : auto
  examples :
    - {x: [37]}

- op : extremes
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (N, 4)
  kernel :
    dtypes : [float64]
    body : |
      for n in range(N):
          row = x[n, :]
          positive = sorted(v for v in row if v > 0)
          out[n, :] = argmax(row), argmin(v for v in row), len(positive), logsumexp(row)
  backward : auto
  examples :
    - {x: [2, 19]}

- op : bits
  args : (Tensor x, int64_t k, int shift)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N, 7)
  kernel :
    dtypes : [int64]
    body : |
      for i, v in enumerate(x):
          out[i, :] = v & k, v | k, v ^ k, ~v, v << shift, v >> shift, (k << shift) & 255
  examples :
    - {x: [5], k: -6, shift: 3}

- op : chances
  args : (int64_t seed, int64_t first, int count, DataType dtype = DataType::FLOAT32)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = (count,)
  kernel :
    dtypes : [float32, float64]
    data_type : dtype
    body : |
      for i in range(count):
          out[i] = random(seed, first + i)
  examples :
    - {seed: 5, first: -2, count: 20}

- op : blend
  args : (Tensor x, Tensor y, Tensor mask)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = broadcast_shapes(x.shape, y.shape, mask.shape)
  kernel :
    dtypes : [float64]
    types : {mask : bool}
    body : |
      xs, ys, masks = x.broadcast_to(out.shape), y.broadcast_to(out.shape), mask.broadcast_to(out.shape)
      for at in grid(*out.shape):
          out[at] = xs[at] * ys[at] if masks[at] else ys[at]
  backward : auto
  examples :
    - {x: [2, 1, 19], y: [3, 1], mask: {value: [[true], [false], [true]]}}

- op : add_to_rows
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = broadcast_shapes(x.shape, y.shape, (1, 1))
      out.shape = (N, D)
  kernel :
    dtypes : [float64]
    body : |
      xs, ys = x.broadcast_to((N, D)), y.broadcast_to(out.shape)
      for n, d in grid(N, D):
          out[n, d] = xs[n, d] + n * ys[n, d]
  backward : auto
  examples :
    - {x: [3, 1], y: [5]}

- op : thirds
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
      out.dtype = "float64"
  kernel :
    dtypes : [uint8]
    compute : float32
    body : |
      held = zeros(N)
      for i in range(N):
          held[i] = x[i] / 3
          out[i] = held[i]
  examples :
    - {x: [5]}

- op : small_part
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (N,)
  kernel :
    dtypes : [float32]
    compute : float64
    body : |
      for i in range(N):
          out[i] = (x[i] + 1e8) - 1e8
  examples :
    - {x: [5]}

- op : positive_squares
  args : (Tensor x, int extra = 0)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (-1, 2)
  kernel :
    dtypes : [float64]
    body : |
      kept = [v for v in x if v > 0]
      out.shape = (len(kept) + extra, 2)
      for i, v in enumerate(kept):
          out[i, :] = v, v * v
  backward : auto
  examples :
    - {x: [9]}

- op : join
  args : (Tensor[] xs)
  output : Tensor(out)
  infer_meta :
    body : |
      D = xs[0].shape[1] if len(xs) else 0
      for x in xs:
          rows, columns = x.shape
          assert columns == D, f"expected {D} columns, got {x.shape}"
      out.shape = (sum(x.shape[0] for x in xs), D)
  kernel :
    dtypes : [float64]
    body : |
      row = 0
      for x in xs:
          out[row : row + len(x), :] = x
          row += len(x)
  backward : auto
  examples :
    - {xs: [[2, 3], [1, 3]]}

- op : cut
  args : (Tensor x, int[] lengths)
  output : Tensor[](outs)
  infer_meta :
    body : |
      N, = x.shape
      assert sum(lengths) == N
      outs.shapes = [(length,) for length in lengths]
  kernel :
    dtypes : [float64]
    body : |
      start = 0
      for part in outs:
          for i in range(part.size):
              part[i] = x[start + i] ** 2
          start += part.size
  backward : auto
  examples :
    - {x: [6], lengths: [2, 0, 4]}

- op : multiply_each
  args : (Tensor[] xs, Tensor[] ys)
  output : Tensor[](outs)
  infer_meta :
    body : |
      outs.shapes = [x.shape for x in xs]
  kernel :
    dtypes : [float64]
    body : |
      for x, y, out in zip(xs, ys, outs):
          for at in grid(*x.shape):
              out[at] = x[at] * y[at]
  backward : auto
  examples :
    - {xs: [[2, 3], [4]], ys: [[2, 3], [4]]}

- op : mirror_sum
  args : (Tensor x)
  output : Tensor(out)
  inplace : (x -> out)
  infer_meta :
    body : |
      N, = x.shape
  kernel :
    dtypes : [float64]
    body : |
      for i in range(1, N):
          out[i] = x[i] * x[N - 1 - i]
  backward : auto
  examples :
    - {x: [5]}

- op : sum_every_other
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = ()
  kernel :
    dtypes : [float64]
    body : |
      turns = x[0]  # the name that the compiler would give to the count of the loop's turns
      i_turn = 2.0
      i = 2
      while i < N:
          turns += x[i] * i_turn
          i += 2
      out[()] = turns
  backward : auto
  examples :
    - {x: [5]}
