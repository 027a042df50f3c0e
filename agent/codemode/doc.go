// Package codemode lets a model compose tools in a script.
//
// A model that needs three numbers from 50 calls ordinarily reads all 50 results.
// In code mode it is offered one tool, run_code, with the others declared in
// TypeScript. It writes JavaScript that makes the calls, and reads only what that
// returns and logs:
//
//	const orders = await Promise.all(ids.map(id => tools.shop__order({id})))
//	return orders.reduce((sum, order) => sum + order.total, 0)
//
// A program calls [Main] first, and gives its agent the tool that [New] returns:
//
//	func main() {
//		codemode.Main()
//		…
//		code, err := codemode.New(codemode.Options{})
//		bot, err := agent.New(s, agent.Options{Provider: model, Tools: []agent.Tool{code}})
//	}
//
// # Calls
//
// Each call in a script is an ordinary call of the agent. It is validated, judged
// by policy, approved, audited and counted, and its events name the run_code call
// as their Parent. None outlives its script.
//
// An approval, form or login suspends the turn as usual, and calls that wait
// together are asked together. The worker is then stopped. When the turn is
// resumed, in any process, the script is replayed against a journal of its
// results, their order, its time and its random numbers, so that no call is sent
// twice.
//
// # Workers
//
// Each script runs in a new process, which is the program's own binary started
// again with an empty environment. A script has no files, network or modules.
// One that goes over its [Limits] is killed; the model is told which limit it
// was, and the turn goes on.
package codemode
