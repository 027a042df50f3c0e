// Package repo holds the tests of the repository as a whole: that the code in
// the docs compiles and prints what they show, that their links lead somewhere,
// and that imports point the way they should.
package repo
