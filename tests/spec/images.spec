=== every edge rule, near and far
input f
mirrored = border(f, "mirror")
filled = border(f, 9)
output o(x, y) = [f(x - 2, y), mirrored(x - 2, y), mirrored(x + 7, y), filled(x + 1, y), filled(x, y - 1)]
== input gray8 3x1
1 2 3
== output u8x5 3x1
1 3 2 2 9   1 2 1 3 9   1 1 2 9 9

=== a border for each channel, which readers do not inherit
input f
edged = border(f, [0, 0, 255])
moved(x, y, c) = edged(x + 1, y, c)
output o(x, y, c) = moved(x - 1, y, c)
output p = moved
== input rgb8 2x1
1 2 3  4 5 6
== output rgb8 2x1
4 5 6  4 5 6
== output rgb8 2x1
4 5 6  0 0 255

=== an inlined stage has edges too
input f
ramp(x, y) = f(x, y) + 10 * x
schedule ramp: compute_inline
output o(x, y) = ramp(x + 1, y) - ramp(x - 1, y)
== input gray8 3x1
0 0 0
== output grayi32 3x1
10 20 10

=== channels come from the images read at c, and one channel serves every c
input f
input g
output scaled(x, y, c) = u8(g(x, y, c) * f(x, y, c) * [1, 2, 3][c] + g(x, y))
output reversed(x, y, c) = f(x, y, 2 - c)
output chosen(x, y) = f(x, y, g(x, y) % 3)
output stated(x, y, c) channels(2) = g(x, y) + c
output total(x, y) = sum(k in 0..2: f(x, y, k))
== input rgb8 2x1
1 2 3  4 5 6
== input gray8 2x1
2 10
== output rgb8 2x1
4 10 20  50 110 190
== output rgb8 2x1
3 2 1  6 5 4
== output gray8 2x1
3 5
== output i32x2 2x1
2 3  10 11
== output grayi32 2x1
6 15

=== a stage that is made inside a formula sees its c as a number
input f
output o(x, y, c) channels(2) = {
    plane(u, v, k) = f(u, v, c + 1)
    return plane(x, y) + box(f, 0)(x, y, 0)
}
== input rgb8 1x1
1 20 30
== output i32x2 1x1
21 31

=== attributes
input f
output o(x, y) size(1, 1) = [f.width, f.height, f.channels, f.colors, f.has_alpha, f.max, f.is_float,
                             f.type == u16, f.type != "u8", f.model == "rgb", f.type(-3)]
== input rgba16 1x2
1 2 3 4  5 6 7 8
== output i32x11 1x1
1 2 4 3 1 65535 0 1 1 1 0

=== a stated size
input f
output half(x, y, c) size(f.width // 2, f.height // 2) = f(2 * x + 1, 2 * y, c)
== input gray8 5x2
1 2 3 4 5  6 7 8 9 10
== output gray8 2x1
2 4

=== sample blends, and NaN gives the border
input f
input at
edged = border(f, 100)
output o(x, y) = [sample(f, at(x, y), 0.5), sample(edged, at(x, y), 0, 0)]
== input gray8 2x2
0 8  4 12
== input grayf32 4x1
0.25 1.5 nan inf
== output f32x2 4x1
4 2   10 54   0 100   10 100

=== an output may be an input, a constant, or another output
input f
output same = f
output constant = image("picture.npy")
twice(x, y) = u8(2 * f(x, y))
output first = twice
output twice
== file picture.npy u16x1 1x2
300 400
== input gray8 2x1
1 2
== output gray8 2x1
1 2
== output u16x1 1x2
300 400
== output gray8 2x1
2 4
== output gray8 2x1
2 4

=== channel, merge, as_model and convert
input f
output o = convert(as_model(merge(channel(f, 2), channel(f, 0)), "gray"), "u16")
output p = convert(convert(channel(f, 1), f32), "u8")
== input rgb8 1x1
1 2 255
== output graya16 1x1
65535 257
== output gray8 1x1
2

=== components mix with formulas on both sides
input f
set(x, y) = f(x, y) > 0
output first = areas(set, at="first")
sizes = areas(f)
schedule sizes: compute_root
output large(x, y) = u8(sizes(x, y) > 1)
== input gray8 4x4
1 0 1 0  0 0 1 1  0 0 1 1  1 1 0 1
== output grayi32 4x4
1 0 6 0  0 0 0 0  0 0 0 0  2 0 0 0
== output gray8 4x4
0 0 1 0  0 0 1 1  0 0 1 1  1 1 0 1

=== remap takes an input as its map, and keeps BGR apart from its border
input f
input places
output o = remap(border(f, [7, 8, 9]), places, method="nearest")
== input bgr8 2x1
1 2 3  4 5 6
== input f32x2 2x1
1 0  5 0
== output rgb8 2x1
6 5 4  7 8 9

=== sizes that differ
input f
input g
output o(x, y) = f(x, y) + g(x + 1, y)
== input gray8 2x1
1 2
== input gray8 1x1
1
== error
test.kiln:3:28: error: 'f' is 2x1 but 'g' is 1x1

=== nothing gives the size
input f: gray8
output o(x, y) = f(2 * x, 2 * y)
== error
test.kiln:2:8: error: 'o' reads no image at (x, y) plus an offset, so nothing gives its size; add size(width, height)

=== channels that differ
input f: rgb8
input g: cmyk8
output o(x, y, c) = f(x, y, c) + g(x, y, c)
== error
test.kiln:3:34: error: 'f' is rgb8 of 1920x1080 but 'g' is cmyk8 of 1920x1080

=== a channel outside the image
input f: rgb8
output o(x, y, c) = f(x, y, c + 1)
== error
test.kiln:2:31: error: the channel of 'f' is 3, but must be in 0..2

=== a missing channel
input f: rgb8
output o(x, y) = f(x, y)
== error
test.kiln:2:18: error: 'f' has 3 channels, so this read needs a channel

=== a float as a coordinate
input f: gray8
output o(x, y) = f(x / 2, y)
== error
test.kiln:2:22: error: a coordinate must be an integer, not a float

=== a border that the image cannot hold
input f: gray8
output o = border(f, 256)
== error
test.kiln:2:22: error: the border of a u8 image is a whole number in 0..255, not 256

=== arithmetic on whole images
input f
output o = f + 1
== error
test.kiln:2:12: error: expected a number, not an image; arithmetic is on pixels

=== a table for another colour model
input f: cmyk8
output o = lookup(f, lut("look.cube"))
== file look.cube
LUT_3D_SIZE 2
0 0 0
1 0 0
0 1 0
1 1 0
0 0 1
1 0 1
0 1 1
1 1 1
== error
test.kiln:2:19: error: this table takes RGB, but 'f' is CMYK

=== blobs cannot be read
input f: gray8
records = blobs(f)
output o(x, y) = records(x, y, 0)
== error
test.kiln:3:18: error: expected an image, not blob records, which can only be an output
