=== sum, minimum and maximum
input f
output total(x, y) = sum(i in -1..1, j in 0..1: (j + 1) * f(x + i, y + j))
output spread(x, y) = [minimum(i in -1..1: f(x + i, y)), maximum(j in -1..0: f(x, y + j))]
== input gray8 3x2
1 5 3
9 2 4
== output grayi32 3x2
47 39 31
60 45 30
== output u8x2 3x2
1 1  1 5  3 3
2 9  2 5  2 4

=== floats add from low to high, with the last variable innermost
input f
output o(x, y) size(1, 1) = sum(i in 0..1, j in 0..1: f(i, j))
== input grayf32 2x2
16777216 1
-16777216 1
== output grayf32 1x1
2

=== a named window inside another window
input f
output o(x, y) = {
    row = sum(i in 0..1: f(x + i, y))
    return sum(j in 1..3: j * row + f(x + j, y))
}
== input gray8 2x1
1 2
== output grayi32 2x1
24 30

=== a parameter as a bound, with no range
param r = 1
input f
output o = box(f, r)
== set r 2
== input gray8 2x1
0 100
== output gray8 2x1
40 60

=== an empty window
input f: gray8
output o(x, y) = sum(i in 1..-1: f(x + i, y))
== error
test.kiln:2:27: error: the window 1..-1 is empty

=== a bound that depends on pixels
input f: gray8
output o(x, y) = sum(i in 0..f(x, y): f(x + i, y))
== error
test.kiln:2:30: error: a window's bound must be known before the first frame, but depends on pixels

=== a window that is too long
input f: gray8
output o(x, y) = sum(i in -100000..100000: f(x + i, y))
== error
test.kiln:2:27: error: the window -100000..100000 is longer than the limit of 16384 terms

=== windows with too many terms together
input f: gray8
output o(x, y) = sum(i in 0..999, j in 0..999, k in 0..999: f(x + i + k, y + j))
== error
test.kiln:2:53: error: these nested windows have more than the limit of 4194304 terms
