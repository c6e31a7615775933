=== a bracket that is not closed
input f
soft = box(f, 1
output o = soft
== error
test.kiln:2:11: error: this '(' is not closed
    soft = box(f, 1
              ^

=== a block that is not closed
def same(img) {
    return img
input f
== error
test.kiln:3:1: error: nothing may follow a return; is a '}' missing?

=== a def with no return
def same(img) {
    out = img
}
== error
test.kiln:3:1: error: 'same' needs a return

=== a line that ends too soon
input f
output o(x, y) = f(x, y) +
    1
== error
test.kiln:2:27: error: expected a value before the end of the line

=== columns count characters
output o = border("é", 1 2)
== error
test.kiln:1:26: error: expected ',' or ')', not '2'
    output o = border("é", 1 2)
                             ^

=== a misspelt statement
input f
ouput o = f
== error
test.kiln:2:1: error: unknown statement 'ouput'; did you mean 'output'?

=== another language's operator
output o(x, y) = x ** 2
== error
test.kiln:1:20: error: there is no '**' in this language; write pow(a, b)

=== a text that is not closed
use "tools.kiln
== error
test.kiln:1:5: error: this text has no closing " on its line

=== a number with letters in it
k = 1.5f
== error
test.kiln:1:5: error: '1.5f' is not a number

=== a number that is too large
k = 99999999999999999999
== error
test.kiln:1:5: error: this number does not fit 64 bits

=== a later version
kiln 2
== error
test.kiln:1:6: error: this spec is in version 2 of the language, but this Kiln reads version 1

=== a function without def
w(i) = 2 * i
== error
test.kiln:1:1: error: a formula is w(x, y) or w(x, y, c); for a function, start with 'def'

=== no output
input f
soft = box(f, 1)
== error
test.kiln:2:1: error: this spec has no output

=== two outputs of one name
input f
output o = f
output o = f
== error
test.kiln:3:8: error: there is already an output named 'o'

=== a misspelt format
input f: rbg8
output o = f
== error
test.kiln:1:10: error: unknown pixel format 'rbg8'
