# Operators whose schedules have edges that small random examples do not reach.

- op : attend
  args : (Tensor query, Tensor key, Tensor allowed)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = query.shape
      M = key.shape[0]
      assert key.shape == (M, D) and allowed.shape == (M,), "the shapes do not agree"
      out.shape = (N,)
  kernel :
    dtypes : [float32]
    index : [allowed]
    body : |
      for n in range(N):
          score = zeros(M)
          for m in range(M):
              score[m] = sum(query[n, d] * key[m, d] for d in range(D))
          out[n] = sum(tanh(score[m]) for m in range(M) if allowed[m] > 0)
  backward : auto

- op : pick
  args : (Tensor x, Tensor rows)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      assert rows.shape == (D,), "each column needs a row"
      out.shape = (D,)
  kernel :
    dtypes : [float32]
    index : [rows]
    body : |
      for d in range(D):
          out[d] = exp(x[rows[d], d])

- op : spread
  args : (Tensor x, int limit)
  output : Tensor(out)
  infer_meta :
    body : |
      N, = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [uint8]
    body : |
      for i in range(N):
          left, right = x[max(i - 1, 0)], x[min(i + 1, N - 1)]
          out[i] = (left - right) // 3 if x[i] > limit else min(left, right)

- op : centre
  args : (Tensor x)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float16, float32]
    body : |
      for n in range(N):
          for d in range(D):
              out[n, d] = x[n, d] * 4096  # beyond float16
          mean = sum(out[n, d] for d in range(D)) / D
          for d in range(D):
              out[n, d] = (out[n, d] - mean) / 4096

- op : look_back
  args : (Tensor query, Tensor key, int size)
  output : Tensor(out)
  infer_meta :
    body : |
      T, D = query.shape
      assert key.shape == query.shape and size >= 1
      out.shape = query.shape
  kernel :
    dtypes : [float32]
    body : |
      for i in range(T):
          peak, total, mixed = -inf, 0.0, zeros(D)
          for j in range(max(0, i - size + 1), i + 1):
              score = sum(query[i, d] * key[j, d] for d in range(D))
              top = max(peak, score)
              keep, share = exp(peak - top), exp(score - top)
              peak, total = top, total * keep + share
              for d in range(D):
                  mixed[d] = mixed[d] * keep + share * key[j, d]
          for d in range(D):
              out[i, d] = mixed[d] / total
  backward : auto

- op : lower_product
  args : (Tensor a, Tensor x, int shift)
  output : Tensor(out)
  infer_meta :
    body : |
      N, D = x.shape
      assert a.shape == (N, N)
      out.shape = x.shape
  kernel :
    dtypes : [float32]
    body : |
      for i, d in grid(N, D):
          out[i, d] = sum(a[i, j] * x[j, d] for j in range(N) if j <= i + shift)

- op : take_by_head
  args : (Tensor x, Tensor rows)
  output : Tensor(out)
  infer_meta :
    body : |
      S, M, D = x.shape
      Q, _ = rows.shape
      assert rows.shape == (Q, M)
      out.shape = (Q, M, D)
  kernel :
    dtypes : [float32]
    index : [rows]
    body : |
      for q, m, d in grid(Q, M, D):
          out[q, m, d] = x[rows[q, m], m, d]
  backward : auto
  examples :
    - {x: [3, 2, 5], rows: {value: [[0, 2], [1, 1]]}}

- op : clamped_filter
  args : (Tensor x, Tensor weight, int count, int stride)
  output : Tensor(out)
  infer_meta :
    body : |
      (L,), (K,) = x.shape, weight.shape
      assert L >= 1 and stride >= 1, "there is nothing to filter"
      out.shape = (count,)
  kernel :
    dtypes : [float32]
    body : |
      for i in range(count):
          out[i] = sum(x[min(max(i * stride + k - 2, 0), L - 1)] * weight[k] for k in range(K))
  backward : auto
  examples :
    - {x: [9], weight: [3], count: 6, stride: 2}

- op : grouped_filters
  args : (Tensor x, Tensor weight)
  output : Tensor(out)
  infer_meta :
    body : |
      G, C, L = x.shape
      F, _, K = weight.shape
      assert G >= 1 and F % G == 0, "each group needs as many filters"
      out.shape = (F, L)
  kernel :
    dtypes : [float32]
    body : |
      for f, t in grid(F, L):
          total = 0.0
          for c, k in grid(C, K):
              if t + k < 1 or t + k > L:
                  continue
              total += x[f // (F // G), c, t + k - 1] * weight[f, c, k]
          out[f, t] = max(total, 0.0)
  backward : auto
  examples :
    - {x: [2, 3, 7], weight: [4, 3, 3]}
