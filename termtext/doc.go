// Package termtext makes untrusted text safe to print on a terminal.
//
//	fmt.Println(termtext.Clean(result.Text()))       // keeps newlines and tabs
//	fmt.Printf("Run %s? ", termtext.Line(tool.Name)) // stays on one line
//
// Text from a server or a model can hold escape sequences that move the
// cursor, write to the clipboard or paint over a prompt, and marks that
// reverse or hide what follows. The functions here swap each such character
// for a visible one, so that the attempt shows. They keep no state between
// characters: streamed text can be cleaned piece by piece.
package termtext
