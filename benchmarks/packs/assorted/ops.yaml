# Ten operators outside the zoo, each as a Python programmer would first write it. No body is tuned.

# ---- Contractions

- op : triangle_update
  args : (Tensor a, Tensor b)
  output : Tensor(out)
  doc : For each pair of residues and each channel, the sum over the third corners of their triangles.
  infer_meta :
    body : |
      N, K, C = a.shape
      assert b.shape == a.shape, f"b must have shape {a.shape}, got {b.shape}"
      out.shape = (N, N, C)
  kernel :
    dtypes : [float32, float64]
    body : |
      for i, j, c in grid(N, N, C):
          out[i, j, c] = sum(a[i, k, c] * b[j, k, c] for k in range(K))
  backward : auto
  examples :
    - {a: [4, 3, 5], b: [4, 3, 5]}

- op : kernel_density
  args : (Tensor queries, Tensor points, Tensor weights, float bandwidth = 0.5)
  output : Tensor(out)
  doc : At each query, the weighted sum of a Gaussian around each point.
  infer_meta :
    body : |
      Q, D = queries.shape
      N, = weights.shape
      assert points.shape == (N, D), f"points must have shape ({N}, {D}), got {points.shape}"
      out.shape = (Q,)
  kernel :
    dtypes : [float32, float64]
    body : |
      for q in range(Q):
          total = 0.0
          for n in range(N):
              squared = sum((queries[q, d] - points[n, d]) ** 2 for d in range(D))
              total += weights[n] * exp(-squared / (2 * bandwidth * bandwidth))
          out[q] = total
  backward : auto
  examples :
    - {queries: [5, 3], points: [7, 3], weights: [7], bandwidth: 1.5}

# ---- Short inner loops

- op : skinning
  args : (Tensor vertices, Tensor weights, Tensor poses, Tensor bones)
  output : Tensor(out)
  doc : Moves each vertex, for each pose, by a blend of the affine maps of its bones.
  infer_meta :
    body : |
      V, K = weights.shape
      B, J, _, _ = poses.shape
      assert vertices.shape == (V, 3), f"vertices must have shape ({V}, 3), got {vertices.shape}"
      assert poses.shape == (B, J, 3, 4), f"poses must end with (3, 4), got {poses.shape}"
      assert bones.shape == (V, K), f"bones must have shape {weights.shape}, got {bones.shape}"
      out.shape = (B, V, 3)
  kernel :
    dtypes : [float32, float64]
    index : [bones]
    body : |
      for b, v, k in grid(B, V, K):
          bone = bones[v, k]
          for r in range(3):
              moved = poses[b, bone, r, 3]
              for c in range(3):
                  moved += poses[b, bone, r, c] * vertices[v, c]
              out[b, v, r] += weights[v, k] * moved
  backward : auto
  examples :
    - {vertices: [3, 3], weights: [3, 2], poses: [2, 4, 3, 4], bones: {value: [[0, 1], [3, 1], [2, 2]]}}

# ---- Recurrences

- op : tridiagonal_solve
  args : (Tensor lower, Tensor diagonal, Tensor upper, Tensor rhs)
  output : Tensor(x)
  doc : Solves each row's tridiagonal system by Thomas's algorithm. `lower[:, 0]` and `upper[:, -1]` play no part.
  infer_meta :
    body : |
      B, N = rhs.shape
      assert N >= 1, "the systems must not be empty"
      assert lower.shape == diagonal.shape == upper.shape == rhs.shape, "all four must have one shape"
      x.shape = rhs.shape
  kernel :
    dtypes : [float32, float64]
    body : |
      for b in range(B):
          ratio, partial = zeros(N), zeros(N)
          ratio[0] = upper[b, 0] / diagonal[b, 0]
          partial[0] = rhs[b, 0] / diagonal[b, 0]
          for i in range(1, N):
              pivot = diagonal[b, i] - lower[b, i] * ratio[i - 1]
              ratio[i] = upper[b, i] / pivot
              partial[i] = (rhs[b, i] - lower[b, i] * partial[i - 1]) / pivot
          x[b, N - 1] = partial[N - 1]
          for i in range(N - 2, -1, -1):
              x[b, i] = partial[i] - ratio[i] * x[b, i + 1]
  backward : auto
  examples :
    - {lower: [2, 4], diagonal: {value: [[6, 7, 8, 6], [9, 6, 7, 8]]}, upper: [2, 4], rhs: [2, 4]}

# ---- Gathers and scatters

- op : bev_pool
  args : (Tensor features, Tensor depths, Tensor cells, int size)
  output : Tensor(out)
  doc : Adds each pixel's features, weighed at each depth, to the cell of the ground that lies there. -1 is no cell.
  infer_meta :
    body : |
      P, C = features.shape
      _, D = depths.shape
      assert depths.shape == cells.shape == (P, D), f"depths and cells must have one shape, with {P} rows"
      out.shape = (size, C)
  kernel :
    dtypes : [float32, float64]
    index : [cells]
    body : |
      for p, d in grid(P, D):
          cell = cells[p, d]
          if cell >= 0:
              for c in range(C):
                  out[cell, c] += depths[p, d] * features[p, c]
  backward : auto
  examples :
    - {features: [3, 5], depths: [3, 2], cells: {value: [[0, 3], [-1, 3], [2, 0]]}, size: 4}

# ---- Borders

- op : diffuse
  args : (Tensor x, float edge = 1.0, float rate = 0.2)
  output : Tensor(out)
  doc : One step of Perona and Malik's diffusion, which smooths an image but for its edges.
  infer_meta :
    body : |
      N, H, W = x.shape
      out.shape = x.shape
  kernel :
    dtypes : [float32, float64]
    body : |
      for n, i, j in grid(N, H, W):
          here = x[n, i, j]
          north, south = x[n, max(i - 1, 0), j] - here, x[n, min(i + 1, H - 1), j] - here
          west, east = x[n, i, max(j - 1, 0)] - here, x[n, i, min(j + 1, W - 1)] - here
          flow = north / (1 + (north / edge) ** 2) + south / (1 + (south / edge) ** 2)
          flow += west / (1 + (west / edge) ** 2) + east / (1 + (east / edge) ** 2)
          out[n, i, j] = here + rate * flow
  backward : auto
  examples :
    - {x: [2, 4, 5]}

# ---- Work repeated across a loop

- op : gabor_bank
  args : (Tensor x, Tensor frequency, Tensor width, int taps = 31)
  output : Tensor(out)
  doc : Each signal through Gabor filters, whose frequencies and widths are learnt.
  infer_meta :
    body : |
      B, T = x.shape
      F, = frequency.shape
      assert width.shape == (F,), f"width must have shape ({F},), got {width.shape}"
      assert 1 <= taps <= T, f"taps must be from 1 to {T}, got {taps}"
      out.shape = (B, F, T - taps + 1)
  kernel :
    dtypes : [float32, float64]
    body : |
      for b, f, t in grid(B, F, T - taps + 1):
          total = 0.0
          for k in range(taps):
              offset = k - (taps - 1) / 2
              total += x[b, t + k] * exp(-0.5 * (offset / width[f]) ** 2) * cos(frequency[f] * offset)
          out[b, f, t] = total
  backward : auto
  examples :
    - {x: [2, 9], frequency: [3], width: {value: [1, 2, 1.5]}, taps: 4}

# ---- Maths

- op : black_scholes
  args : (Tensor spot, Tensor strike, Tensor years, Tensor volatility, float rate = 0.03)
  output : Tensor(price)
  doc : The price of each European call option.
  infer_meta :
    body : |
      N, = spot.shape
      assert strike.shape == years.shape == volatility.shape == (N,), "all four must have one shape"
      price.shape = (N,)
  kernel :
    dtypes : [float32, float64]
    body : |
      for n in range(N):
          spread = volatility[n] * sqrt(years[n])
          d1 = (log(spot[n] / strike[n]) + (rate + volatility[n] ** 2 / 2) * years[n]) / spread
          d2 = d1 - spread
          held = spot[n] * (1 + erf(d1 / sqrt(2.0))) / 2
          price[n] = held - strike[n] * exp(-rate * years[n]) * (1 + erf(d2 / sqrt(2.0))) / 2
  backward : auto
  examples :
    - {spot: {value: [10, 12]}, strike: {value: [11, 9]}, years: {value: [1, 0.5]}, volatility: {value: [0.2, 0.4]}}

# ---- Narrow types

- op : block_match
  args : (Tensor frame, Tensor previous, int block = 16, int reach = 9)
  output : Tensor(cost)
  doc : The sum of absolute differences of each block of `frame` with `previous`, at `reach` by `reach` shifts.
  infer_meta :
    body : |
      H, W = frame.shape
      assert block >= 1 and reach >= 1, "block and reach must be at least 1"
      assert previous.shape == (H + reach - 1, W + reach - 1), "previous must be larger by reach - 1"
      cost.shape = (H // block, W // block, reach, reach)
      cost.dtype = "int32"
  kernel :
    dtypes : [uint8]
    body : |
      for i, j, u, v in grid(H // block, W // block, reach, reach):
          total = 0
          for p, q in grid(block, block):
              row, column = i * block + p, j * block + q
              total += abs(frame[row, column] - previous[row + u, column + v])
          cost[i, j, u, v] = total
  examples :
    - {frame: [4, 6], previous: [6, 8], block: 2, reach: 3}

# ---- Early exits

- op : sphere_trace
  args : (Tensor rays, Tensor centres, Tensor radii, int steps = 24, float near = 0.01, float far = 12.0)
  output : Tensor(depth)
  doc : Marches along each ray from the origin, by the distance to the nearest sphere, until it hits one or is `far`.
  infer_meta :
    body : |
      R, _ = rays.shape
      S, = radii.shape
      assert rays.shape == (R, 3) and centres.shape == (S, 3), "rays and centres must have three columns"
      depth.shape = (R,)
  kernel :
    dtypes : [float32, float64]
    body : |
      for r in range(R):
          t = 0.0
          for _ in range(steps):
              gap = inf
              for s in range(S):
                  gap = min(gap, sqrt(sum((t * rays[r, c] - centres[s, c]) ** 2 for c in range(3))) - radii[s])
              t += gap
              if gap < near or t > far:
                  break
          depth[r] = t
  backward : auto
  examples :
    - {rays: {value: [[0, 0, 1], [0.6, 0, 0.8]]}, centres: {value: [[0.2, 0, 4], [3, 1, 4]]}, radii: {value: [1, 0.7]}, steps: 3}
