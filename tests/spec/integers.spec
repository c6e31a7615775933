=== integers never wrap, and division rounds down
input f
output o(x, y) = {
    v = f(x, y)
    return [v + 200, 3 - v, (3 - v) // 2, (3 - v) % 4, v % -4, 7 // v, 7 % v, -v >> 1, v * v * v]
}
== input gray8 3x1
0 6 255
== output i32x9 3x1
200 3 1 3 0 0 0 0 0
206 -3 -2 1 -2 1 1 -3 216
455 -252 -126 0 -1 0 7 -128 16581375

=== precedence is Python's
input f
output o(x, y) = {
    v = f(x, y)
    return [1 + v * 2 << 1, v & 3 == 1, v | 2 ^ 3 & 1, -v // 2, not v == 5, 1 < v < 5, ~v,
            v == 5 or v == 2 and 0, 10 - v - 1, 0x10 + (v and 7)]
}
== input gray8 2x1
5 2
== output i32x10 2x1
22 1 7 -3 0 0 -6 1 4 17
10 0 3 -1 1 1 -3 0 7 17

=== values stay exact past 32 bits, in a stored stage too
input f
big(x, y) = f(x, y) * f(x, y) * f(x, y)
schedule big: compute_root
output o(x, y) = [big(x, y) // 1000000000, big(x + 1, y) % 1000]
== input gray16 2x1
65535 1001
== output i32x2 2x1
281462 1  1 1

=== casts round half up, saturate, and take NaN as 0
input f
output a(x, y) = u8(f(x, y))
output b(x, y) = i16(f(x, y))
output c(x, y) = [i32(f(x, y)), floor(f(x, y)), ceil(f(x, y)), trunc(f(x, y))]
== input grayf32 8x1
0.49999997 0.5 2.5 -0.5 -1.5 nan 1e10 -inf
== output gray8 8x1
0 1 3 0 0 0 255 0
== output grayi16 8x1
0 1 3 0 -1 0 32767 -32768
== output i32x4 8x1
0 0 1 0   1 0 1 0   3 2 3 2   0 -1 0 0   -1 -2 -1 -1   0 0 0 0
2147483647 2147483647 2147483647 2147483647   -2147483648 -2147483648 -2147483648 -2147483648

=== a type comes from the operations, never from the analysis
input f
output kept(x, y) = select(f(x, y) > 9, min(f(x, y), f(x + 1, y)), clamp(f(x, y), 2, 200))
output widened(x, y) = f(x, y) // 2
output too_large(x, y) = min(f(x, y), 300)
output mixed(x, y) = max(f(x, y), 1.5)
== input gray8 3x1
1 20 12
== output gray8 3x1
2 12 12
== output grayi32 3x1
0 10 6
== output grayi32 3x1
1 20 12
== output grayf32 3x1
1.5 20 12

=== an output may fit by its real size alone
output o(x, y) size(3, 2) = x * y * 1000000
== output i32x1 3x2
0 0 0  0 1000000 2000000

=== an output that may not fit
input f: gray16
output o(x, y) = f(x, y) * f(x, y)
== error
test.kiln:2:8: error: the i32 output 'o' ranges over 0..4294836225, but must be in -2147483648..2147483647; cast it

=== an integer that may pass 64 bits
input f: gray16
output o(x, y) = u8(f(x, y) * f(x, y) * f(x, y) * f(x, y))
== error
test.kiln:2:49: error: this integer may pass 64 bits

=== a shift's count needs a proof
input f: gray8
output o(x, y) = u8(1000 >> f(x, y))
== error
test.kiln:2:29: error: the count of this shift ranges over 0..255, but must be in 0..63

=== bit operators refuse floats
input f: gray8
output o(x, y) = f(x, y) / 2 & 1
== error
test.kiln:2:30: error: '&' needs integers
