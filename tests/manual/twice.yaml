op: twice
doc: The op whose kernel docs/cuda.md shows.
dtypes:
  T: [float32, float64, int32]
inputs:
  x: {dtype: T}
outputs:
  y: {dtype: T, shape: x.shape}
kernel:
  backends: [reference, cuda]
