package main

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// A payload is a kind of result. Those that are generated come from a fixed seed,
// so that both processes know them, and are irregular, as real ones are.
type payload string

const (
	prose      payload = ""           // English, with a line break or quote every 45 bytes
	catalogue  payload = "catalogue"  // real tool definitions as compact JSON, in a text block
	records    payload = "records"    // an API's short records as compact JSON, in a text block
	logLines   payload = "logs"       // about three escapes in 16 bytes
	foreign    payload = "foreign"    // Chinese, Russian, German and Japanese
	image      payload = "image"      // base64, in an image block
	structured payload = "structured" // the records as structured content, with an output schema
)

// text returns size bytes of the payload.
func (p payload) text(size int) (string, error) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string {
		list := strings.Split(words, "|")
		return list[random.IntN(len(list))]
	}
	var next func() string
	switch p {
	case prose:
		next = func() string {
			return "The ferry left the harbour at dawn, and the gulls followed it out past the lighthouse.\n" +
				"\"We shall be there by noon,\" said the pilot, who had said the same on every other day.\n"
		}
	case catalogue:
		var compact bytes.Buffer
		data, err := os.ReadFile(cataloguePath())
		if err := cmp.Or(err, json.Compact(&compact, data)); err != nil {
			return "", err
		}
		next = compact.String
	case records, structured:
		data, err := json.Marshal(newOrders(size))
		if err != nil {
			return "", err
		}
		next = func() string { return string(data) }
	case logLines:
		next = func() string {
			return fmt.Sprintf("%02d:%02d:%02d\t%s\t%q\tuser=%q\t%dms\n", random.IntN(24), random.IntN(60), random.IntN(60),
				pick("INFO|WARN|ERROR"), pick("GET /|POST /orders|cache miss|retry|timeout"), pick("root|www|backup"), random.IntN(2000))
		}
	case foreign:
		next = func() string {
			return pick("渡轮在黎明时离开港口，|海鸥跟着它飞过灯塔。|Паром вышел из гавани |на рассвете, |Die Fähre verließ den Hafen. |正午には着きます。|\n")
		}
	case image:
		next = func() string {
			data := make([]byte, size/4*3)
			_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
			return base64.StdEncoding.EncodeToString(data)
		}
	}
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(next())
	}
	whole := strings.ToValidUTF8(text.String()[:size], "") // the cut may split a character
	return whole + strings.Repeat(" ", size-len(whole)), nil
}

// cataloguePath names the outside test data's file, from this folder.
func cataloguePath() string {
	data := cmp.Or(os.Getenv("PATCHBAY_TESTDATA"), filepath.Join("..", "shared", "data"))
	if !filepath.IsAbs(data) {
		data = filepath.Join("..", data)
	}
	return filepath.Join(data, "livemcpbench", "catalog.json")
}

type orders struct {
	Orders []order `json:"orders"`
}

type order struct {
	ID     int      `json:"id"`
	Status string   `json:"status"`
	Total  float64  `json:"total"`
	Paid   bool     `json:"paid"`
	Items  []string `json:"items"`
	Note   string   `json:"note"`
}

// newOrders returns records whose JSON has about size bytes.
func newOrders(size int) (all orders) {
	const orderSize = 128
	random := rand.New(rand.NewPCG(3, 4))
	statuses, notes := []string{"open", "shipped", "returned"}, []string{"", "Leave it at the door", "A gift: please wrap it, and leave out the price"}
	for id := range size / orderSize {
		o := order{ID: id, Status: statuses[random.IntN(3)], Total: float64(random.IntN(1e5)) / 100, Paid: random.IntN(2) == 0, Note: notes[random.IntN(3)]}
		for range 1 + random.IntN(4) {
			o.Items = append(o.Items, fmt.Sprintf("sku-%d", random.IntN(1e5)))
		}
		all.Orders = append(all.Orders, o)
	}
	return all
}

// countOrders reads structured content as the peers decode it.
func countOrders(content any) int {
	object, _ := content.(map[string]any)
	list, _ := object["orders"].([]any)
	return len(list)
}
