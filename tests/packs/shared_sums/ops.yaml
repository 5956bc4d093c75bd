# Operators whose iterations share sums, which threads cut into blocks only when a call is large.

- op : tally
  args : (Tensor x, Tensor ids, int rows)
  output : Tensor(out), Tensor(whole)
  infer_meta :
    body : |
      N, D = x.shape
      assert ids.shape == (N,), "each row needs an id"
      out.shape = (rows, D)
      whole.shape = ()
  kernel :
    dtypes : [float32, float64, complex64, uint8, int32, int64]
    index : [ids]
    body : |
      for n, d in grid(N, D):
          out[ids[n], d] += x[n, d]
          whole[()] += x[n, d]
  examples :
    - {x: [4, 3], ids: {value: [1, 0, 1, 2]}, rows: 3}

- op : scale
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    body : |
      out.shape = broadcast_shapes(x.shape, y.shape)
  kernel :
    dtypes : [float32]
    body : |
      xs, ys = x.broadcast_to(out.shape), y.broadcast_to(out.shape)
      for at in grid(*out.shape):
          out[at] = xs[at] * ys[at]
  backward : auto
  examples :
    - {x: [2, 3], y: [3]}

- op : sample
  args : (Tensor x, Tensor ids)
  output : Tensor(out)
  infer_meta :
    body : |
      N, C, L = x.shape
      _, H, W = ids.shape
      assert ids.shape[0] == N, "each image needs its ids"
      out.shape = (N, H, W)
  kernel :
    dtypes : [float32]
    index : [ids]
    body : |
      for n, i, j in grid(N, H, W):
          out[n, i, j] = sum(x[n, c, ids[n, i, j]] for c in range(C))
  backward : auto
  examples :
    - {x: [1, 2, 3], ids: {value: [[[2, 0], [2, 1]]]}}

- op : recur
  args : (Tensor x, Tensor w)
  output : Tensor(out)
  infer_meta :
    body : |
      T, H = x.shape
      assert w.shape == (H, H), "w must be square, and as wide as x"
      out.shape = x.shape
  kernel :
    dtypes : [float32, float64]
    body : |
      for t, i in grid(T, H):
          s = x[t, i]
          if t > 0:
              s += sum(w[i, j] * out[t - 1, j] for j in range(H))
          out[t, i] = tanh(s)
  backward : auto
  examples :
    - {x: [3, 2], w: [2, 2]}
