// Package agui serves threads over AG-UI, the protocol between agents and chat
// front ends, so that a front end that speaks it works unchanged.
//
//	handler, err := agui.New(threads, agui.Options{
//		User: func(r *http.Request) (string, error) { return userOf(r) },
//	})
//	mux.Handle("POST /agui", handler)
//
// Each request is one run, answered with server-sent events: a snapshot of the
// thread's messages, and then text, reasoning, tool calls and progress as they
// happen. An approval, a form, a link or a login ends the run with an interrupt,
// and a later run resumes it on any replica.
//
// The stored thread is the truth. Of a run's input the handler takes only the
// user's new message and the answers to open interrupts. It ignores the history,
// tool results, tools, context and state that a client sends.
//
// A turn does not end with its request. A run that brings nothing new reads the
// thread and follows its turn, which is how a page comes back after a reload.
package agui
