=== lists and files, with one index and two
input f
weights = [1, 2, 1]
matrix = [[1, 2], [3, 4.5]]
grid = table("grid.npy")
output o(x, y) = {
    v = f(x, y)
    return [sum(i in -1..1: weights[i + 1] * f(x + i, y)), matrix[v & 1, x % 2], matrix[1][v & 1],
            grid[v & 1, v % 3], [v, 7, -v][v % 3], len(weights) + len(grid)]
}
== file grid.npy i16x1 3x2
10 20 30
-1 -2 -3
== input gray8 2x1
4 5
== output f32x6 2x1
17 1 3 20 7 5
19 4.5 4.5 -3 -5 5

=== a table's real values prove an index, and a read keeps its type
input f
index = table("index.npy")
lut = table("lut.npy")
output o(x, y) = lut[clamp(index[f(x, y) >> 6], 0, 3)]
== file index.npy i32x1 4x1
0 2 2 1
== file lut.npy u8x1 3x1
10 20 30
== input gray8 3x1
0 64 255
== output gray8 3x1
10 30 20

=== a clamp that reaches one past the end
input f: gray8
index = table("index.npy")
lut = table("lut.npy")
output o(x, y) = lut[clamp(index[f(x, y) >> 6], 0, 3)]
== file index.npy i32x1 4x1
0 2 9 1
== file lut.npy u8x1 3x1
10 20 30
== error
test.kiln:4:22: error: the index into 'lut' ranges over 0..3, but must be in 0..2; clamp it to 0..2
    output o(x, y) = lut[clamp(index[f(x, y) >> 6], 0, 3)]
                         ^~~~~

=== the real size, each term of a window, and a select prove indexes
input f
t = [5, 6, 7]
output o(x, y) = [t[x], t[f.width - 1 - x], sum(i in 0..1: t[i * i - i + 2 * i]),
                  t[select(f(x, y) < 3, f(x, y), 0)]]
== input gray8 3x1
2 3 1
== output i32x4 3x1
5 7 12 7   6 6 12 5   7 5 12 6

=== a frame that is wider than its table
input f
output o(x, y) = f(x, y) * [5, 6, 7][x]
== input gray8 4x1
1 1 1 1
== error
test.kiln:2:38: error: the index into this table ranges over 0..3, but must be in 0..2

=== a live index needs a range
param k = 1
input f: gray8
t = [5, 6, 7]
output o(x, y) = f(x, y) * t[k]
== error
test.kiln:4:30: error: the index into 't' ranges over -2147483648..2147483647, but must be in 0..2; clamp it to 0..2, or give its parameters ranges

=== a negative index
input f: gray8
t = [5, 6, 7]
output o(x, y) = f(x, y) * t[-1]
== error
test.kiln:3:30: error: the index into 't' is -1, but must be in 0..2

=== rows of different lengths
input f: gray8
t = [[1, 2], [3]]
output o(x, y) = t[f(x, y) & 1, 0]
== error
test.kiln:3:18: error: the rows of 't' must have one length

=== too few indexes
input f: gray8
t = table("grid.npy")
output o(x, y) = f(x, y) * t[0]
== file grid.npy u8x1 1x2
1 2
== error
test.kiln:3:28: error: 't' takes 2 indexes, not 1

=== a file that is missing
input f: gray8
output o(x, y) = table("absent.npy")[f(x, y)]
== error
test.kiln:2:24: error: cannot open absent.npy
