# The public functions and layers, composed from the operators of ops.yaml. docs/api-yaml.md describes this file.

- helpers : api.py

# ---- Arguments

- {argument: x, type: Tensor, doc: The input.}
- {argument: name, type: str | None, doc: Accepted as in Paddle. It has no effect.}
- {argument: kernel_size, type: Sizes, doc: "The window's size k: one integer, or one for each spatial axis."}
- {argument: dilation, type: Sizes, doc: "The step d between the cells of a window: one integer, or one for each axis."}
- {argument: stride, type: Sizes | None, doc: The step s between windows. None means `kernel_size`.}
- argument : padding
  type : Padding
  doc : >
    The cells lo and hi added before and after each of the n spatial axes: one integer, n integers, 2n integers
    (lo0, hi0, lo1, …), n + 2 pairs in the layout's order, "SAME" or "VALID".
- argument : ceil_mode
  type : bool
  doc : Keeps a last window that hangs over the end, unless it starts past the input.
- argument : data_format
  type : str
  doc : "The layout: channels first (NCL, NCHW, NCDHW) or last (NLC, NHWC, NDHWC)."
- argument : return_mask
  type : bool
  doc : Also returns the int32 position of each maximum in the flattened plane of its sample and channel.
- argument : output_size
  type : OutputSizes
  doc : "The output's length o: one integer, or one for each spatial axis. None keeps an axis."
- {argument: hop_length, type: int | None, doc: The samples between the starts of two frames. None means `n_fft // 4`.}
- {argument: axis, type: int, doc: "The axis of time: 0 or -1."}
- {argument: n_fft, type: int, doc: The length of a frame and of its transform.}
- argument : win_length
  type : int | None
  doc : The window's length. A short one is padded with zeros on both sides. None means `n_fft`.
- {argument: window, type: TensorLike | None, doc: "The `win_length` weights w of a frame. None means ones."}
- {argument: center, type: bool, doc: "Whether frame f is centred on sample f × hop_length, or starts there."}
- {argument: normalized, type: bool, doc: Whether the spectrum is divided by √n_fft.}

# ---- Pooling

- function : nn.functional.max_pool${rank}d
  layer : nn.MaxPool${rank}D
  args : |
    (x, kernel_size, stride=None, padding=0, return_mask=False, ceil_mode=False, data_format="${format}", name=None,
     *, dilation=1)
  returns : &with_mask {if: return_mask, then: "tuple[Tensor, Tensor]", else: Tensor}
  doc : |
    The largest value in each window.

    NaN is passed on. Of equal values, the first takes the mask and the whole gradient.
  shapes : &sliding_shapes |
    x is ${format}, or has its channels last. Each spatial length L becomes
    ⌊(L + lo + hi − (k − 1)·d − 1) / s⌋ + 1, rounded up with ceil_mode.
  formula : out[i] = max over j < k of x[i·s − lo + j·d], along each spatial axis
  invoke : |
    kernel, strides, pads, algorithm, gaps = sliding(${rank}, kernel_size, stride, padding, data_format, dilation)
    x, layout, back = as_stored(x, data_format)
    if return_mask or is_trained(x):
        both = ops.max_pool${rank}d_with_index(x, kernel, strides, pads, False, False, ceil_mode, layout, algorithm, gaps)
        return back(both if return_mask else both[0])
    return back(ops.pool${rank}d(x, kernel, strides, pads, ceil_mode, True, layout, "max", False, False, algorithm, 0.0, gaps))
  example : |
    >>> x = np.array([1, 5, 4, 2, 3], "float32").reshape(${shape})
    >>> out, mask = max_pool${rank}d(x, ${pair}, return_mask=True, ceil_mode=True)
    >>> out.ravel().tolist(), mask.ravel().tolist()
    ([5.0, 4.0, 3.0], [1, 2, 4])
  each :
    - <<: &1d {rank: 1, format: NCL, shape: "1, 1, -1", pair: 2}
      positional : (x, kernel_size, stride, padding, return_mask, ceil_mode, name)
      forward : (input)
    - &2d {rank: 2, format: NCHW, shape: "1, 1, 1, -1", pair: "(1, 2)"}
    - &3d {rank: 3, format: NCDHW, shape: "1, 1, 1, 1, -1", pair: "(1, 1, 2)"}

- function : nn.functional.avg_pool${rank}d
  layer : nn.AvgPool${rank}D
  args : |
    (x, kernel_size, stride=None, padding=0, ceil_mode=False, exclusive: bool = True,
     divisor_override: float | None = None, data_format="${format}", name=None, *, dilation=1)
  arguments :
    exclusive : Whether the count leaves out the padding. What hangs over it with `ceil_mode` never counts.
    divisor_override : Replaces the count in every window. It cannot be 0.
  doc : The average of each window.
  shapes : *sliding_shapes
  formula : out[i] = (Σ over j < k of x[i·s − lo + j·d]) / count, along each spatial axis
  invoke : |
    if divisor_override is not None and divisor_override == 0:
        raise ValueError("divisor_override must not be 0")
    kernel, strides, pads, algorithm, gaps = sliding(${rank}, kernel_size, stride, padding, data_format, dilation)
    x, layout, back = as_stored(x, data_format)
    return back(ops.pool${rank}d(
        x, kernel, strides, pads, ceil_mode, exclusive, layout, "avg", False, False, algorithm,
        0.0 if divisor_override is None else divisor_override, gaps,
    ))
  example : |
    >>> x = np.array([1, 2, 3, 4, 5], "float32").reshape(${shape})
    >>> avg_pool${rank}d(x, ${pair}, padding="SAME").ravel().tolist()
    [1.5, 3.5, 5.0]
    >>> avg_pool${rank}d(x, ${pair}, padding="SAME", exclusive=False).ravel().tolist()
    [1.5, 3.5, 2.5]
  each :
    - {<<: *1d, positional: [x, kernel_size, stride, padding, exclusive, ceil_mode, name]}
    - *2d
    - *3d

- function : nn.functional.lp_pool${rank}d
  layer : nn.LPPool${rank}D
  layer_aliases : LPPool${rank}d
  args : |
    (x, norm_type: float, kernel_size, stride=None, padding=0, ceil_mode=False, data_format="${format}", name=None,
     *, absolute: bool = False, dilation=1)
  aliases : {input: x}
  arguments :
    norm_type : The power p. It cannot be 0, and inf gives the largest value.
    absolute : Takes |x| first, which makes the result the true norm.
  doc : The p-th root of the sum of p-th powers in each window.
  shapes : *sliding_shapes
  formula : out[i] = (Σ over j < k of x[i·s − lo + j·d]ᵖ)^(1/p), along each spatial axis
  invoke : |
    kernel, strides, pads, algorithm, gaps = sliding(${rank}, kernel_size, stride, padding, data_format, dilation)
    x, layout, back = as_stored(x, data_format)
    return back(ops.lp_pool${rank}d(
        x, kernel, strides, pads, ceil_mode, True, layout, "lp", False, False, algorithm, norm_type, absolute, gaps
    ))
  example : |
    >>> x = np.array([3, 4, 5], "float32").reshape(${shape})
    >>> lp_pool${rank}d(x, 2, ${pair}, ceil_mode=True).ravel().tolist()
    [5.0, 5.0]
  each : [*1d, *2d, *3d]

- function : nn.functional.adaptive_max_pool${rank}d
  layer : nn.AdaptiveMaxPool${rank}D
  layer_aliases : AdaptiveMaxPool${rank}d
  args : (x, output_size, return_mask=False, name=None, *, data_format="${format}")
  aliases : {input: x, return_indices: return_mask}
  returns : *with_mask
  doc : The largest value in each of `output_size` windows that together cover the input.
  shapes : &chosen_shapes x is ${format}, or has its channels last. Each spatial length L becomes o.
  formula : out[i] = max of x[j] for ⌊i·L / o⌋ ≤ j < ⌈(i + 1)·L / o⌉, along each spatial axis
  invoke : |
    wanted = output_sizes(${rank}, output_size)
    x, layout, back = as_stored(x, data_format)
    if return_mask or is_trained(x):
        both = ops.max_pool${rank}d_with_index(x, wanted, adaptive=True, data_format=layout)
        return back(both if return_mask else both[0])
    return back(ops.pool${rank}d(x, wanted, data_format=layout, pooling_type="max", adaptive=True))
  example : |
    >>> x = np.array([1, 5, 4, 2, 3], "float32").reshape(${shape})
    >>> adaptive_max_pool${rank}d(x, ${pair}).ravel().tolist()
    [5.0, 4.0]
  each : [{<<: *1d, forward: (input)}, *2d, *3d]

- function : nn.functional.adaptive_avg_pool${rank}d
  layer : nn.AdaptiveAvgPool${rank}D
  layer_aliases : AdaptiveAvgPool${rank}d
  args : (x, output_size, data_format="${format}", name=None)
  aliases : {input: x}
  doc : The average of each of `output_size` windows that together cover the input.
  shapes : *chosen_shapes
  formula : out[i] = mean of x[j] for ⌊i·L / o⌋ ≤ j < ⌈(i + 1)·L / o⌉, along each spatial axis
  invoke : |
    wanted = output_sizes(${rank}, output_size)
    x, layout, back = as_stored(x, data_format)
    return back(ops.pool${rank}d(x, wanted, data_format=layout, pooling_type="avg", adaptive=True))
  example : |
    >>> x = np.array([1, 2, 3, 4, 5], "float32").reshape(${shape})
    >>> adaptive_avg_pool${rank}d(x, ${pair}).ravel().tolist()
    [2.0, 4.0]
  each : [{<<: *1d, positional: [x, output_size, name], forward: (input)}, *2d, *3d]

- function : nn.functional.fractional_max_pool${rank}d
  layer : nn.FractionalMaxPool${rank}D
  args : |
    (x, output_size, kernel_size: Sizes | None = None, random_u: float | None = None, return_mask=False, name=None,
     *, data_format="${format}")
  arguments :
    kernel_size : The window's size k. With None, the windows tile the input.
    random_u : >
      The number u in (0, 1) that places the windows on every axis. None draws it at each call, repeatably after
      `seed`; a static program keeps the number drawn when it was built.
  returns : *with_mask
  doc : The largest value in each of `output_size` windows at pseudo-random places.
  shapes : *chosen_shapes
  formula : |
    e(i) = ⌊(i + v)·α⌋ − ⌊v·α⌋, in float32. Along each spatial axis, window i is
      [e(i), e(i) + k)  with α = (L − k) / (o − 1) and v = u, or with no kernel_size
      [e(i), e(i + 1))  with α = L / o, b = ⌊α⌋ and v = u·min((b + 2)/α − 1, (L + 1 − b)/α − (o − 1)),
    cut off at L and starting at L − 1 at the latest.
  invoke : |
    kernel = sizes(0 if kernel_size is None else kernel_size, ${rank}, "kernel_size")
    wanted = output_sizes(${rank}, output_size)
    x, layout, back = as_stored(x, data_format)
    out, mask = back(ops.fractional_max_pool${rank}d(x, wanted, kernel, fraction(random_u), True, layout))
    return (out, mask) if return_mask else out
  example : |
    >>> x = np.array([1, 5, 4, 2, 3], "float32").reshape(${shape})
    >>> fractional_max_pool${rank}d(x, ${pair}, random_u=0.3).ravel().tolist()
    [5.0, 4.0]
  each : [*2d, *3d]

- function : nn.functional.max_unpool${rank}d
  layer : nn.MaxUnPool${rank}D
  layer_aliases : MaxUnpool${rank}d
  forward : (x, indices, output_size)
  args : |
    (x, indices: TensorLike, kernel_size, stride=None, padding=0, data_format="${format}",
     output_size: OutputSizes | None = None, name=None)
  aliases : {input: x}
  arguments :
    indices : int32 or int64 positions in the flattened output plane, with the shape of x. Max pooling's mask has them.
    padding : The pooling's padding, in any of its forms. "SAME" and "VALID" count as 0.
    output_size : The spatial lengths or the full shape. Each length is less than one stride from the default.
  doc : |
    Puts each value back where max pooling found it, among zeros.

    Of duplicate indices the last wins, and each gets the gradient. An index outside the plane raises IndexError.
  shapes : x is ${format}, or has its channels last. By default each spatial length L becomes (L − 1)·s + k − lo − hi.
  formula : out[indices[i]] = x[i], in the flattened plane of each sample and channel
  invoke : |
    kernel, strides, pads, _, _ = sliding(${rank}, kernel_size, stride, padding, data_format)
    wanted = unpooled_sizes(${rank}, output_size)
    if is_stored_channels_last(x, data_format) and is_stored_channels_last(indices, data_format):
        x, data_format, back = as_stored(x, data_format)
        spatial = wanted[2:] if len(wanted) == x.ndim else wanted
        return back(ops.${op}(x, indices.movedim(1, -1), kernel, strides, pads, spatial, data_format))
    return ops.${op}(x, indices, kernel, strides, pads, wanted, data_format)
  example : |
    >>> x = np.array([1, 5, 4, 2], "float32").reshape(${shape})
    >>> out, mask = max_pool${rank}d(x, ${pair}, return_mask=True)
    >>> max_unpool${rank}d(out, mask, ${pair}).ravel().tolist()
    [0.0, 5.0, 4.0, 0.0]
  each : [{<<: *1d, op: unpool1d}, {<<: *2d, op: unpool}, {<<: *3d, op: unpool3d}]

# ---- Signals

- function : signal.frame
  args : |
    (x, frame_length: int, hop_length: int, axis=-1, name=None)
  arguments :
    frame_length : The samples in a frame.
    hop_length : &hop The samples between the starts of two frames.
  doc : Cuts a signal into frames, which may overlap.
  shapes : |
    […, L] gives […, frame_length, n] on axis -1, and [L, …] gives [n, frame_length, …] on axis 0,
    with n = 1 + ⌊(L − frame_length) / hop_length⌋.
  formula : out[…, k, f] = x[…, f·hop_length + k]
  invoke : return ops.frame(x, frame_length, hop_length, axis)
  example : |
    >>> frame(np.arange(7), 3, 2, axis=0).tolist()
    [[0, 1, 2], [2, 3, 4], [4, 5, 6]]

- function : signal.overlap_add
  args : |
    (x, hop_length: int, axis=-1, name=None)
  arguments :
    hop_length : *hop
  doc : Adds overlapping frames up into a signal.
  shapes : |
    […, frame_length, n] gives […, L] on axis -1, and [n, frame_length, …] gives [L, …] on axis 0,
    with L = (n − 1)·hop_length + frame_length.
  formula : out[…, t] = Σ of x[…, k, f] over f·hop_length + k = t
  invoke : return ops.overlap_add(x, hop_length, axis)
  example : |
    >>> overlap_add(np.ones((3, 3)), 2).tolist()
    [1.0, 1.0, 2.0, 1.0, 2.0, 1.0, 1.0]

- function : signal.stft
  args : |
    (x, n_fft, hop_length=None, win_length=None, window=None, center=True, pad_mode: str = "reflect",
     normalized=False, onesided: bool | None = None, name=None)
  arguments :
    pad_mode : How `center` pads both ends by `n_fft // 2`, "reflect" or "constant".
    onesided : Keeps only the first `n_fft // 2 + 1` bins. None means so unless the signal or the window is complex.
  doc : The short-time Fourier transform.
  shapes : |
    [L] or [batch, L] gives complex [bins, n] or [batch, bins, n],
    with n = 1 + ⌊(L + padding − n_fft) / hop_length⌋.
  formula : out[…, m, f] = Σ over k < n_fft of w[k]·x[…, f·hop_length + k]·exp(−2πi·m·k / n_fft)
  invoke : return spectrum(x, n_fft, hop_length, win_length, window, center, pad_mode, normalized, onesided)
  example : |
    >>> tone = np.cos(2 * np.pi * 5 * np.arange(640) / 64)
    >>> spectrum = stft(tone, 64, 32, window=np.hanning(64))
    >>> spectrum.shape, int(abs(spectrum[:, 10]).argmax())
    ((33, 21), 5)

- function : signal.istft
  args : |
    (x, n_fft, hop_length=None, win_length=None, window=None, center=True, normalized=False, onesided: bool = True,
     length: int | None = None, return_complex: bool = False, name=None)
  arguments :
    x : The complex spectrum.
    onesided : Whether x has `n_fft // 2 + 1` bins, or all `n_fft`.
    length : The signal is cut to this length, or padded with zeros.
    return_complex : Whether the signal is complex. That needs a spectrum that is not `onesided`.
  doc : |
    The inverse of `stft`, in the least-squares sense.

    It raises ValueError if the overlap of the window's square is below 1e-11 at a sample that is kept.
  shapes : |
    [bins, n] or [batch, bins, n] gives [L] or [batch, L],
    with L = (n − 1)·hop_length + n_fft − padding unless length is given.
  formula : |
    out[…, t] = (Σ over f of w[t − f·hop_length]·y_f[t − f·hop_length]) / (Σ over f of w[t − f·hop_length]²),
    where y_f is the inverse transform of frame f
  invoke : |
    return recovered(x, n_fft, hop_length, win_length, window, center, normalized, onesided, length, return_complex)
  example : |
    >>> x, window = np.sin(np.arange(100.0)), np.hamming(16)
    >>> np.allclose(istft(stft(x, 16, window=window), 16, window=window, length=100), x)
    True
