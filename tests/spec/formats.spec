=== inputs convert channels and depth
input a: rgba16
input b: gray8
input c: rgb8
input d
input e: raw
output p = a
output q = b
output r = c
output s = d
output t = e
== input gray8 1x1
2
== input grayf32 1x1
0.5
== input bgra8 1x1
1 2 3 4
== input gray10 2x1
1023 1
== input gray12 1x1
7
== output rgba16 1x1
514 514 514 65535
== output gray8 1x1
128
== output rgb8 1x1
3 2 1
== output gray16 2x1
65535 64
== output gray12 1x1
7

=== outputs convert on the way out
input f
output a: bgra8 = f
output b: gray10 = channel(f, 0)
output c: rgbf32 = f
== input rgb8 1x1
255 0 51
== output bgra8 1x1
51 0 255 255
== output gray10 1x1
1023
== output rgbf32 1x1
1 0 0.2

=== planes pass untouched into another layout, and keep their matrix and range
input f: yuv
output a: nv21 = f
output b: yuv420p = [f.y, f.v, f.u]
output c = f.u
== input nv12_bt709_full 3x1
1 2 3  4 5 6 7
== output nv21_bt709_full 3x1
1 2 3  5 4 7 6
== output yuv420p 3x1
1 2 3  5 7  4 6
== output gray8 2x1
4 6

=== packed planes of an odd width
input f: yuv
output a: uyvy = f
output b: yuv422p = f
== input yuyv 3x1
1 10 2 20  3 30 99 40
== output uyvy 3x1
10 1 20 2  30 3 40 3
== output yuv422p 3x1
1 2 3  10 30  20 40

=== a mosaic is untouched, and knows its pattern
input f: bayer
output a: bayer_grbg10 = f
output b(x, y) size(1, 1) = [f.red_x, f.red_y, f.bits, f.pattern == "grbg"]
== input bayer_grbg10 2x1
1000 3
== output bayer_grbg10 2x1
1000 3
== output i32x4 1x1
1 0 10 1

=== CMYK needs a profile
input f: rgb8
output o = f
== input cmyk8 1x1
1 2 3 4
== error
test.kiln:1:7: error: input 'f' is rgb8, but the frame is cmyk8: CMYK needs a profile

=== planes need a YUV frame
input f: yuv
output o = f.y
== input rgb8 1x1
1 2 3
== error
test.kiln:1:7: error: input 'f' is yuv, but the frame is rgb8

=== an i32 has no scale
input f: gray8
output o: gray8 (x, y) = f(x, y) + 1
== error
test.kiln:2:11: error: cannot convert 'o' from grayi32 to gray8: i16 and i32 samples have no scale to convert by; cast them
