package elicitation_test

import (
	"context"
	"io"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/mcptest"
)

func TestFiller(t *testing.T) {
	const trip = `{"required":["city","days"],"properties":{"city":{"type":"string"},"days":{"type":"integer","minimum":1}}}`
	both := mcptest.Say("```json\n{\"city\":\"Oslo\",\"days\":\"3\",\"other\":1}\n```")
	ctx := elicitation.WithConversation(t.Context(), []llm.Message{
		llm.User("Three days in Oslo"),
		{Role: llm.RoleTool, Parts: []llm.Part{llm.ToolResult{CallID: "1", Parts: []llm.Part{llm.Text("another server's data")}}.Part()}},
	})
	for name, c := range map[string]struct {
		schema      string
		reply       mcptest.Reply
		review      bool
		typed, want string
	}{
		"complete":      {trip, both, false, "", `accept{"city":"Oslo","days":3}`},
		"reviewed":      {trip, both, true, "\n\nn\n", `decline`},
		"partly filled": {trip, mcptest.Say(`{"city":"Oslo","days":0}`), false, "\n5\ny\n", `accept{"city":"Oslo","days":5}`},
		"cleared":       {`{"properties":{"city":{"type":"string"}}}`, both, true, "/clear\ny\n", `accept{}`},
		"prose":         {trip, mcptest.Say("No idea."), false, "Rome\n2\ny\n", `accept{"city":"Rome","days":2}`},
		"model down":    {trip, mcptest.Reply{Err: io.ErrUnexpectedEOF}, false, "/decline\n", `decline`},
		"consent":       {`{}`, mcptest.Say("{}"), false, "n\n", `decline`},
		"yes or no": {`{"properties":{"city":{"type":"string"},"sure":{"type":"boolean"}}}`,
			mcptest.Say(`{"city":"Oslo","sure":true}`), false, "\nn\ny\n", `accept{"city":"Oslo","sure":false}`},
		"secret": {`{"properties":{"city":{"type":"string"},"api_key":{"type":"string"}}}`,
			mcptest.Say(`{"city":"Oslo","api_key":"k"}`), false, "\n\ny\n", `accept{"city":"Oslo"}`},
	} {
		model := mcptest.NewModel(c.reply)
		term := &elicitation.Terminal{In: strings.NewReader(c.typed), Out: io.Discard}
		h := elicitation.Filler{Provider: model, Next: term.Handler(), Review: c.review}.Handler()
		res, err := h.Handle(ctx, formRequest(c.schema))
		if err != nil || string(res.Action)+string(res.Content) != c.want {
			t.Errorf("%s: got %+v, %v", name, res, err)
		}
		for _, req := range model.Requests() {
			if text := req.Messages[0].Text(); !strings.Contains(text, "Three days in Oslo") || strings.Contains(text, "another server") {
				t.Errorf("%s: the model read %s", name, text)
			}
		}
	}
}

func TestFillerAloneCancels(t *testing.T) {
	model := mcptest.NewModel()
	h := elicitation.Filler{Provider: model}.Handler()
	res, err := h.Handle(context.Background(), formRequest(everyKind))
	if err != nil || res.Action != elicitation.Cancel || h.Link != nil || len(model.Requests()) != 0 {
		t.Errorf("got %+v, %v after %d model calls", res, err, len(model.Requests()))
	}
}
