// Package temporal runs the turns of package thread on Temporal, so that the turn
// of a worker that dies goes on with nobody asking.
//
//	threads, err := thread.New(h, thread.Options{
//		Store:    st,
//		Agent:    agent.Options{Provider: model},
//		Dispatch: temporal.Dispatch(c, "turns", temporal.Options{}),
//	})
//	...
//	w := worker.New(c, "turns", worker.Options{})
//	temporal.Register(w, threads)
//
// Send, Answer, Follow, Stop and the rest work as before. A program may dispatch,
// or be a worker, or both, and all must have the same store.
//
// Each turn is a workflow, and each of its steps an activity that calls
// [thread.Threads.Step]. The conversation stays in the store: a workflow's
// history has only the thread's key, the turn's ID and its statuses.
package temporal
