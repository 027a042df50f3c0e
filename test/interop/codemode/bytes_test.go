// Package codemode measures what code mode saves, on the reference servers.
package codemode

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/agent/codemode"
	"github.com/patchbay/patchbay/client"
	"github.com/patchbay/patchbay/host"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
	"github.com/patchbay/patchbay/session"
	"github.com/patchbay/patchbay/test/interop/peer"
)

func TestMain(m *testing.M) {
	codemode.Main()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A job is done twice by a scripted model: with all its calls made in parallel
// in one step, which is the least that plain calls can cost, and with a script
// that was written beforehand.
type job struct {
	name, question string
	calls          []llm.ToolCall
	script         string
	answer         string // worked out here, and wanted of the script
}

func TestCodeModeSendsTheModelTwentyTimesFewerBytes(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	h := must(host.New(host.Options{Servers: []host.Server{peer.Published(t, "filesystem", dir).Stdio("fs"), peer.Published(t, "memory").Stdio("crm")}}))
	defer h.Close()
	s := must(h.Connect(peer.Context(t), nil))
	defer s.Close()
	d := data{t, rand.New(rand.NewPCG(1, 2)), dir}

	var allPlain, allCode int
	for _, j := range []job{d.join(s), d.filter(), d.sum()} {
		plain, _ := converse(t, s, j, mcptest.Reply{ToolCalls: j.calls})
		code, read := converse(t, s, j, mcptest.CallTool("run_code", object("code", j.script)), must(codemode.New(codemode.Options{})))
		if read != j.answer {
			t.Errorf("%s: the script gave %s, not %s", j.name, read, j.answer)
		}
		t.Logf("%-22s plain %9d bytes, code mode %6d: %4.1f times fewer", j.name, plain, code, float64(plain)/float64(code))
		allPlain, allCode = allPlain+plain, allCode+code
	}
	t.Logf("%-22s plain %9d bytes, code mode %6d: %4.1f times fewer", "in all", allPlain, allCode, float64(allPlain)/float64(allCode))
	if allPlain < 20*allCode {
		t.Error("that is not 20 times fewer")
	}
}

// converse returns the size of all of a job's requests, each with its system
// prompt, definitions and history, and the last result that the model read.
func converse(t *testing.T, s *session.Session, j job, step mcptest.Reply, tools ...agent.Tool) (bytes int, read string) {
	model := mcptest.NewModel(step, mcptest.Say(j.answer))
	// A result that was cut would not let the model do the job.
	bot := must(agent.New(s, agent.Options{Provider: model, Tools: tools, Limits: agent.Limits{ResultBytes: 4 << 20, ContextTokens: 1_000_000}}))
	must(bot.Run(peer.Context(t), nil, llm.User(j.question), func(e agent.Event) {
		if e.Kind == agent.ToolFinished && e.Result.Outcome != client.OK {
			t.Errorf("%s: %s: %s", j.name, e.Call.Name, e.Result.Text())
		}
	}))
	for _, req := range model.Requests() {
		bytes += len(req.System)
		for _, tool := range req.Tools {
			bytes += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
		}
		for _, m := range req.Messages {
			for _, p := range m.Parts {
				if bytes += len(p.Text); p.ToolCall != nil {
					bytes += len(p.ToolCall.Name) + len(p.ToolCall.Arguments)
				} else if p.ToolResult != nil {
					read = p.ToolResult.Text()
					bytes += len(read)
				}
			}
		}
	}
	return bytes, read
}

func object(name, value string) string {
	return string(must(json.Marshal(map[string]string{name: value})))
}

// data makes up a small shop's records, the same each time.
type data struct {
	t *testing.T
	*rand.Rand
	dir string
}

func (d data) pick(words string) string {
	all := strings.Fields(words)
	return all[d.IntN(len(all))]
}

// file writes a file, and returns the call that reads it.
func (d data) file(name, content string) llm.ToolCall {
	if err := os.WriteFile(filepath.Join(d.dir, name), []byte(content), 0o600); err != nil {
		d.t.Fatal(err)
	}
	return llm.ToolCall{Name: "fs__read_text_file", Arguments: object("path", name)}
}

// join has 500 customers in one server, and 3,000 orders in the other.
func (d data) join(s *session.Session) job {
	var customers []map[string]any
	var regions []string
	for i := range 500 {
		regions = append(regions, d.pick("americas apac emea"))
		customers = append(customers, map[string]any{"name": fmt.Sprintf("C-%04d", i), "entityType": "customer", "observations": []string{
			"region: " + regions[i], "plan: " + d.pick("starter team enterprise"), fmt.Sprintf("contact: billing@customer%d.example", i),
		}})
	}
	if r := s.Call(peer.Context(d.t), "crm:create_entities", map[string]any{"entities": customers}); r.Err != nil {
		d.t.Fatal(r.Err)
	}
	var csv strings.Builder
	csv.WriteString("order,date,customer,sku,quantity,cents,status\n")
	revenue := map[string]int{}
	for i := range 3000 {
		customer, cents, status := d.IntN(len(customers)), 500+d.IntN(90000), d.pick("paid paid paid refunded pending")
		fmt.Fprintf(&csv, "O-%06d,2026-03-%02d,C-%04d,SKU-%05d,%d,%d,%s\n", i, 1+i/100, customer, d.IntN(99999), 1+d.IntN(9), cents, status)
		if status == "paid" {
			revenue[regions[customer]] += cents
		}
	}
	return job{
		name: "join two servers' data", question: "What is the paid revenue in orders.csv for each region of the CRM?",
		calls: []llm.ToolCall{{Name: "crm__read_graph", Arguments: "{}"}, d.file("orders.csv", csv.String())},
		script: `const [crm, orders] = await Promise.all([tools.crm__read_graph({}), tools.fs__read_text_file({path: "orders.csv"})])
const regions = new Map(crm.entities.map(e => [e.name, e.observations.find(o => o.startsWith("region: ")).slice(8)]))
const revenue = {americas: 0, apac: 0, emea: 0}
for (const [, , customer, , , cents, status] of orders.content.split("\n").map(line => line.split(",")))
  if (status == "paid") revenue[regions.get(customer)] += Number(cents)
return revenue`,
		answer: string(must(json.Marshal(revenue))),
	}
}

// filter has a web server's log of 5,000 requests.
func (d data) filter() job {
	var log strings.Builder
	var failures []string
	for i := range 5000 {
		path, status := d.pick("/ /search /cart /checkout /products/lamp /static/app.js"), d.pick("200 200 200 200 304 404")
		if d.IntN(150) == 0 {
			status = "502"
		}
		at := time.Date(2026, 3, 9, 8, 0, 3*i, 0, time.UTC).Format("02/Jan/2006:15:04:05 -0700")
		fmt.Fprintf(&log, "192.0.2.%d - - [%s] \"GET %s HTTP/1.1\" %s %d \"https://shop.example/\" \"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0\"\n",
			d.IntN(256), at, path, status, d.IntN(40000))
		if path == "/checkout" && status == "502" {
			failures = append(failures, at)
		}
	}
	return job{
		name: "filter a large result", question: "When did /checkout fail with a server error, according to access.log?",
		calls: []llm.ToolCall{d.file("access.log", log.String())},
		script: `const log = await tools.fs__read_text_file({path: "access.log"})
return log.content.split("\n").filter(line => line.includes(' /checkout HTTP/1.1" 5')).map(line => line.match(/\[(.*?)\]/)[1])`,
		answer: string(must(json.Marshal(failures))),
	}
}

// sum has 50 invoices of 5 to 34 lines, a file each.
func (d data) sum() job {
	j := job{
		name: "50 calls summed", question: "Add up the net amount, the tax and the total of invoice-1.json to invoice-50.json.",
		script: `const files = await Promise.all(Array.from({length: 50}, (_, i) => tools.fs__read_text_file({path: "invoice-" + (i + 1) + ".json"})))
const invoices = files.map(file => JSON.parse(file.content))
return ["net", "tax", "total"].map(field => invoices.reduce((sum, invoice) => sum + invoice[field], 0))`,
	}
	var nets, taxes int
	for i := 1; i <= 50; i++ {
		var lines []map[string]any
		net := 0
		for range 5 + d.IntN(30) {
			quantity, price := 1+d.IntN(20), 100+d.IntN(9900)
			lines = append(lines, map[string]any{
				"sku": fmt.Sprintf("SKU-%05d", d.IntN(99999)), "description": d.pick("Oak Steel Linen Glass") + " " + d.pick("lamp shelf chair table"),
				"quantity": quantity, "unitPrice": price, "amount": quantity * price,
			})
			net += quantity * price
		}
		invoice := map[string]any{"number": i, "currency": "EUR", "issued": "2026-03-31", "lines": lines, "net": net, "tax": net / 5, "total": net + net/5}
		j.calls = append(j.calls, d.file(fmt.Sprintf("invoice-%d.json", i), string(must(json.MarshalIndent(invoice, "", "  ")))))
		nets, taxes = nets+net, taxes+net/5
	}
	j.answer = fmt.Sprintf("[%d,%d,%d]", nets, taxes, nets+taxes)
	return j
}
