// Package thread keeps the conversations of many users in a store, and runs their
// turns. It is what a chatbot needs between its HTTP handlers and package agent.
//
//	threads, err := thread.New(h, thread.Options{Store: st, Agent: agent.Options{Provider: model}})
//	if err != nil {
//		return err
//	}
//	defer threads.Close()
//
//	key := thread.Key{User: "ada", ID: "ticket-42"}
//	res, err := threads.Send(ctx, key, llm.User("Where is my order?"), nil)
//
// Any number of processes, called replicas, may share the store, and any of them
// can serve any request. Each user's tools come from a Session of their own.
//
// # Questions
//
// An approval, a server's form and a server's login all make the turn wait. The
// Result then has a Suspension with the questions, and [Threads.Answer] goes on:
//
//	if err == nil && res.Suspension != nil {
//		answers := map[string]elicitation.Answer{}
//		for _, q := range res.Suspension.Questions {
//			answers[q.ID] = elicitation.Answer{Action: elicitation.Accept}
//		}
//		res, err = threads.Answer(ctx, key, answers, nil)
//	}
//
// A turn that has failed, or is still running, has a Suspension without questions.
//
// # Tools and options for each user
//
// [Options.ForUser] sets one user's prompt, limits, credentials and policy. A Go tool
// learns whom it serves from [KeyFrom]. Make sub-agents with [agent.SubAgent], which
// gives them the user's own Session.
//
// Nothing lists threads across users. To keep an inbox of waiting turns, or to send a
// notice, set [agent.Hooks].Turn: it is told whenever a turn ends or waits, just before
// that is stored, and KeyFrom names the thread.
//
// # Turns outlive their callers
//
// A turn goes on when the context of Send ends. [Threads.Start] returns as soon
// as the message is stored, and [Threads.Follow] reports all that happens after
// a given point, so a page that reconnects misses nothing:
//
//	cursor, err := threads.Start(ctx, key, thread.Input{ID: requestID, Message: llm.User(text)})
//	...
//	for update, err := range threads.Follow(ctx, key, cursor) {
//		...
//	}
//
// Only [Threads.Stop] ends a turn early.
//
// # Crashes
//
// A message is stored before the model is asked, and each step as it ends. A
// call is marked before it is sent, and is never sent twice: if its result is
// lost, the model reads that it may have run.
//
// One turn at a time runs in a thread, under a lease that its replica renews.
// When a replica dies, its turns become [Interrupted] after [Options.Lease], and
// [Threads.Retry] takes one over. The module contrib/temporal does that with
// nobody asking.
package thread
