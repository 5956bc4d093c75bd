- op : dense
  args : (Tensor x, Tensor weight, Tensor bias)
  output : Tensor(out)
  infer_meta :
    body : |
      N, K = x.shape
      (M,) = bias.shape
      assert weight.shape == (K, M), "weight must be (K, M)"
      out.shape = (N, M)
  kernel :
    dtypes : [float32]
    body : |
      for n, m in grid(N, M):
          out[n, m] = tanh(bias[m] + sum(x[n, k] * weight[k, m] for k in range(K)))
  backward : auto

- op : scaled_square
  args : (Tensor x, Tensor y)
  output : Tensor(out)
  infer_meta :
    body : |
      (N,) = x.shape
      assert y.shape == (N,), "y must be like x"
      out.shape = (N,)
  kernel :
    dtypes : [float64]
    body : |
      for i in range(N):
          out[i] = x[i] * x[i] * y[i]
  backward : scaled_square_grad
