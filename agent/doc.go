// Package agent gives a model the tools of a Session, and tools of your own.
//
// An [Agent] takes one turn of a [Conversation] at a time. It asks the model, runs
// the tools that the model calls, gives it their results, and repeats until the
// model answers:
//
//	bot, err := agent.New(s, agent.Options{Provider: model})
//	var conv agent.Conversation
//	res, err := bot.Run(ctx, &conv, llm.User("Where is order 7?"), onEvent)
//
// [Agent.Do] is the same with a [Turn], which can have its own system prompt, model,
// tools and limits. [Extract] takes a turn that ends with a Go value:
//
//	invoice, res, err := agent.Extract[Invoice](ctx, bot, agent.Turn{Input: llm.User(mail)})
//
// # Tools
//
// [Func] makes a tool of a Go function, and [Agent.AsTool] of another agent. Their
// calls are validated, judged, approved, limited and reported as a server's are:
//
//	lookup, err := agent.Func("lookup", "Find an order", findOrder)
//	research := researcher.AsTool("research", "Look into a question")
//	bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{lookup, research}})
//
// [SubAgent] makes a sub-agent that uses its caller's Session, and package codemode
// lets the model call all these tools from a script.
//
// # People
//
// [Options].Approve allows, refuses or edits each call. With a store, a turn that
// needs a person can be suspended:
//
//	bot, err := agent.New(s, agent.Options{Provider: model, Store: st, Approve: func(_ context.Context, c agent.Call) error {
//		if c.Tool.NeedsApproval {
//			return client.ErrSuspend
//		}
//		return nil
//	}})
//
// The Result then has a [Suspension] with the questions, and [Agent.Resume] finishes
// the turn in any process:
//
//	answers := map[string]elicitation.Answer{question.ID: {Action: elicitation.Accept}}
//	res, err = bot.Resume(ctx, res.Suspension.ID, answers, onEvent)
//
// Package thread does the storing, locking and resuming for a program with many users.
//
// # Long conversations and large results
//
// The Conversation keeps everything, and the model is sent what fits. With
// [Compaction] that includes a summary of the earlier turns. A result that is too
// large is kept whole, and the model is given tools to search and read it.
//
// A program with a loop of its own needs only [Definitions] and [Reply].
package agent
