package model

import (
	"context"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/agent"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/session"
)

// The model is given no example, and no tool is forced on it first.
func TestRealModelUsesAFuncAndAnswersAnExtract(t *testing.T) {
	s, err := session.Connect(t.Context(), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	lookup, err := agent.Func("lookup_order", "Get the city that an order is in", func(_ context.Context, in struct {
		ID int64 `json:"order_id"`
	}) (string, error) {
		t.Logf("the model looked up order %d", in.ID)
		return map[int64]string{4711: "The order is in Lisbon."}[in.ID], nil
	})
	if err != nil {
		t.Fatal(err)
	}
	bot, err := agent.New(s, agent.Options{Provider: serveModel(t), Tools: []agent.Tool{lookup}, Limits: agent.Limits{AnswerTokens: 120}})
	if err != nil {
		t.Fatal(err)
	}

	res, err := bot.Run(t.Context(), nil, llm.User("Which city is order 4711 in?"), nil)
	if t.Logf("the model answered %q", res.Text); err != nil || !strings.Contains(res.Text, "Lisbon") {
		t.Errorf("want the city that only the tool knows, got %v", err)
	}

	type invoice struct {
		Customer string `json:"customer"`
		Amount   int64  `json:"amount"`
	}
	got, res, err := agent.Extract[invoice](t.Context(), bot, agent.Turn{
		Input: llm.User("Extract the customer and the amount: Acme owes us 250 euros."), Tools: []string{},
	})
	if t.Logf("the model extracted %+v in %d steps", got, res.Steps); err != nil || got != (invoice{"Acme", 250}) {
		t.Errorf("want Acme and 250, got %v", err)
	}
}
