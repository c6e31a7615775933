=== min and max follow their comparison, with NaN and zeros
input f
output o(x, y) = [min(f(x, y), 0.0), min(0.0, f(x, y)), max(f(x, y), 0.0), f(x, y) + 0, -f(x, y)]
== input grayf32 3x1
nan -0.0 2
== output f32x5 3x1
0 nan 0 nan nan
0 -0.0 0 0 0
0 0 2 2 -2

=== nothing is reassociated, and denormals are kept
input f
output o(x, y) = [f(x, y) + 16777216 - 16777216, f(x, y) * 1e-20 * 1e-20]
== input grayf32 1x1
1
== output f32x2 1x1
0 1e-40

=== the functions of floats
input f
output o(x, y) = {
    v = f(x, y)
    return [7 / 2, abs(v), sqrt(v), fract(v), lerp(2, 4, v), pow(v, 3), pow(v, -1), v // 2, v % 2]
}
== input grayf32 2x1
0.25 -4
== output f32x9 2x1
3.5 0.25 0.5 0.25 2.5 0.015625 4 0 0.25
3.5 4 nan 0 -6 -64 -0.25 -2 0

=== exp, log and pow at their special values
param power = 0.0
input f
output o(x, y) = [exp(f(x, y)), log(f(x, y)), pow(f(x, y), 0.5), pow(f(x, y), power)]
== input grayf32 4x1
0 inf -1000 nan
== output f32x4 4x1
1 -inf 0 1   inf inf inf 1   0 nan nan 1   nan nan nan 1

=== a live whole exponent takes a negative base
param power = 3.0
input f
output o(x, y) = i32(pow(f(x, y), power))
== input grayi16 3x1
-2 0 5
== output grayi32 3x1
-8 0 125
