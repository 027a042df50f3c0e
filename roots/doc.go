// Package roots tells servers which directories the user is working in. Roots are
// advice, not a sandbox: nothing makes a server stay inside them.
//
// For directories that never change, set Roots in the Host's options. Otherwise
// give the handler of a [Set] to a Host, a Session or one server:
//
//	set, err := roots.New("projects/site")
//	if err != nil {
//		return err
//	}
//	h, err := host.New(host.Options{Servers: servers, Handlers: client.Handlers{Roots: set.Handler()}})
//
// Servers learn of each later change:
//
//	err = set.Add("projects/notes")
//
// [PerServer] shows different servers different sets.
package roots
