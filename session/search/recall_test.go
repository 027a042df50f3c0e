package search_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session/search"
)

type task struct {
	Queries []string `json:"queries"`
	Tools   []string `json:"tools"`
}

// liveMCPBench returns the catalogue, with bare tool names as IDs, and the tasks.
func liveMCPBench(tb testing.TB) (docs []search.Document, tasks []task) {
	var catalog map[string]struct {
		Tools []mcp.Tool `json:"tools"`
	}
	for name, into := range map[string]any{"catalog.json": &catalog, "search-tasks.json": &tasks} {
		data, err := os.ReadFile(testenv.Data(tb, "livemcpbench", name))
		if err == nil {
			err = json.Unmarshal(data, into)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	for _, server := range slices.Sorted(maps.Keys(catalog)) {
		for _, tool := range catalog[server].Tools {
			docs = append(docs, search.ToolDocument(tool.Name, server, tool))
		}
	}
	return docs, tasks
}

func TestRecallAtFive(t *testing.T) {
	docs, tasks := liveMCPBench(t)
	index := search.New(docs)
	found, labelled := 0, 0
	for _, task := range tasks {
		var shown []string
		for _, query := range task.Queries {
			shown = append(shown, find(t, index, query, 5)...)
		}
		for _, tool := range task.Tools {
			labelled++
			if slices.Contains(shown, tool) {
				found++
			}
		}
	}
	recall := float64(found) / float64(labelled)
	t.Logf("recall at 5 over %d tools and %d tasks: %.3f (%d of %d)", len(docs), len(tasks), recall, found, labelled)
	if labelled == 0 || recall < 0.57 {
		t.Error("want 0.57 or more")
	}
}

// sizes runs f over the real catalogue, repeated up to each size.
func sizes(b *testing.B, f func(*testing.B, []search.Document, []task)) {
	catalog, tasks := liveMCPBench(b)
	for _, size := range []int{1000, 10_000, 100_000} {
		docs := slices.Repeat(catalog, size/len(catalog)+1)[:size]
		b.Run(fmt.Sprint("tools=", size), func(b *testing.B) { f(b, docs, tasks) })
	}
}

func BenchmarkSearch(b *testing.B) {
	sizes(b, func(b *testing.B, docs []search.Document, tasks []task) {
		index := search.New(docs)
		var queries []string
		for _, task := range tasks {
			queries = append(queries, task.Queries...)
		}
		for i := 0; b.Loop(); i++ {
			find(b, index, queries[i%len(queries)], 5)
		}
	})
}

func BenchmarkNew(b *testing.B) {
	sizes(b, func(b *testing.B, docs []search.Document, _ []task) {
		for b.Loop() {
			search.New(docs)
		}
	})
}
