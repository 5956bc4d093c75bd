# Bodies that a pass could take too much for granted in.

- op : add_bias
  args : (Tensor x, Tensor b)
  output : Tensor(out)
  infer_meta :
    body : |
      N, C = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for n, c in grid(N, C):
          out[n, c] = x[n, c] + b.reshape(C)[c]

- op : add_bias_if_positive
  args : (Tensor x, Tensor b)
  output : Tensor(out)
  infer_meta :
    body : |
      N, C = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for n, c in grid(N, C):
          out[n, c] = x[n, c]
          if x[n, c] > 0:
              out[n, c] += b.reshape(C)[c]

- op : fill_if_positive
  args : (Tensor x, int rows, int columns)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      if x[0] > 0:
          for i, j in grid(rows, columns):
              out.reshape(rows, columns)[i, j] = 1

- op : count_into_view
  args : (Tensor x, int rows)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for r in range(rows):
          for i in range(N):
              if x[i] > 0:
                  out.reshape(rows)[r] += 1

- op : max_of_view
  args : (Tensor x, int count)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = ()
  kernel :
    dtypes : [float32]
    body : |
      out[()] = max(x.reshape(7)[i] for i in range(count))

- op : two_views
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      H, W = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      f = out.reshape(H * W)
      f[0] = 1
      out[0, 0] += 1

- op : scale_by_first
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      H, W = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      f = x.reshape(H * W)
      for i, j in grid(H, W):
          out[i, j] = f[0] * x[i, j]
  backward : auto

- op : best_of_two_windows
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      L, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for i in range(L):
          out[i] = argmax((x[j], j) for d in (-4, 2) for j in window(i + d, 3, L))[1]

- op : best_by_columns
  args : (Tensor x)
  output : Tensor(out), Tensor(tag)
  infer_meta :
    body : |
      H, W = x.shape
      out.shape = tag.shape = (H // 2, W // 2)
      tag.dtype = "int64"
  kernel :
    dtypes : [float32]
    body : |
      for i, j in grid(H // 2, W // 2):
          out[i, j], tag[i, j] = argmax(
              (x[h, w], h * W + w) for w in window(2 * j, 2, W) for h in window(2 * i, 2, H)
          )
  backward : auto

- op : searches
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (4, N)
  kernel :
    dtypes : [float32]
    body : |
      for i in range(N):
          out[0, i] = any(x[j] > 0 for j in range(i, i + 3))
          out[1, i] = all(x[i + d] < 1 for d in (0, 1, 2))
          out[2, i] = 1 in (x[j] for j in range(i, i + 3))
          out[3, i] = any(x[j + k] > 0 for j in range(i, N + 1) if x[j] != 2 for k in range(2))

- op : positive_or_minus_one
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (2, N)
  kernel :
    dtypes : [int64]
    body : |
      for i in range(N):
          out[0, i] = x[i] if x[i] > 0 else -1.0
          v = -1.5
          if x[i] != 0:
              v = x[i] if x[i] > 0 else -2.5
          out[1, i] = v

- op : root
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    body : |
      for i in range(N):
          out[i] = x[i] ** 0.5

- op : column_means
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (D,)
  kernel :
    dtypes : [float32]
    body : |
      for d in range(D):
          out[d] = sum(x[n, d] for n in range(N)) / N

- op : positive_column_sums
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (D,)
  kernel :
    dtypes : [float32]
    body : |
      for d in range(D):
          out[d] = sum(x[n, d] for n in range(N) if x[n, d] > 0)

- op : column_sums
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = (D,)
  kernel :
    dtypes : [float32]
    body : |
      for n, d in grid(N, D):
          out[d] += x[n, d]

- op : total
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      H, W = x.shape
      out.shape = ()
  kernel :
    dtypes : [float32, complex64]
    body : |
      out[()] = sum(x[h, w] for h, w in grid(H, W))

- op : affine
  args : (Tensor x, Tensor scale, Tensor b)
  output : Tensor(out)
  infer_meta :
    body : |
      N, C = x.shape
      assert scale.shape == () and b.shape == (C,)
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for n, c in grid(N, C):
          out[n, c] = x[n, c] * scale[()] + b[c]
  backward : auto

- op : gather
  args : (Tensor x, Tensor ids)
  output : Tensor(out)
  infer_meta :
    body : |
      M, = x.shape
      N, = ids.shape
      out.shape = (N,)
  kernel :
    dtypes : [float32]
    index : [ids]
    body : |
      for i in range(N):
          out[i] = x[ids[i]]
  backward : auto

- op : gather_rows
  args : (Tensor x, Tensor ids)
  output : Tensor(out)
  infer_meta :
    body : |
      M, D = x.shape
      N, = ids.shape
      out.shape = (N, D)
  kernel :
    dtypes : [float32]
    index : [ids]
    body : |
      for n, d in grid(N, D):
          out[n, d] = x[ids[n], d]
  backward : auto

- op : correlate
  args : (Tensor x, Tensor w)
  output : Tensor(out)
  infer_meta :
    body : |
      L, = x.shape
      K, = w.shape
      out.shape = (L,)
  kernel :
    dtypes : [float32]
    body : |
      for i in range(L):
          out[i] = sum(x[j] * w[j - i] for j in window(i, K, L))
  backward : auto

- op : wide_sums
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = (3,)
      out.dtype = "float64"
  kernel :
    dtypes : [float32]
    body : |
      acc = zeros(1, dtype="float64")
      for i in range(N):
          acc[0] += x[i]
          out[1] += x[i]
      out[0] = acc[0]
      out[2] = sum(float64(x[i]) for i in range(N))

- op : decay
  args : (Tensor x, double beta)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for i in range(N):
          out[i] = x[i] * (1 - beta)

- op : reciprocals
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = ()
  kernel :
    dtypes : [float32]
    body : |
      for i in range(N):
          r = 1 / x[i]
          if x[i] != 0:
              out[()] += r
  backward : auto

- op : reciprocals_in_scratch
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = ()
  kernel :
    dtypes : [float32]
    body : |
      r = zeros(N)
      for i in range(N):
          r[i] = 1 / x[i]
      out[()] = sum(r[i] for i in range(N) if x[i] != 0)
  backward : auto

- op : softplus
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for i in range(N):
          soft = log1p(exp(x[i]))
          out[i] = x[i] if x[i] > 20 else soft
  backward : auto

- op : root_or_zero
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for i in range(N):
          out[i] = sqrt(x[i])
          if x[i] <= 0:
              out[i] = 0
  backward : auto
