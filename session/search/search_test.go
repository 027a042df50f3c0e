package search_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session/search"
)

func find(t interface{ Fatal(...any) }, index *search.Index, query string, limit int) []string {
	hits, err := index.Search(context.Background(), query, limit)
	if err != nil {
		t.Fatal(err)
	}
	var ids []string
	for _, hit := range hits {
		ids = append(ids, hit.ID)
	}
	return ids
}

func TestBestHit(t *testing.T) {
	index := search.New([]search.Document{
		{ID: "camel", Name: "getHTTPStatus"},
		{ID: "plural", Name: "shortenURLs"},
		{ID: "brand", Name: "open", Description: "Opens a GitHub page"},
		{ID: "compound", Name: "stat", Group: "filesystem"},
		{ID: "stem", Name: "x", Description: "Translates documents"},
		{ID: "accent", Name: "y", Description: "Résumé builder"},
		{ID: "mention", Name: "z", Description: "invoice"},
		{ID: "named", Name: "invoice_send"},
		{ID: "other", Name: "add_user"},
		{ID: "on", Name: "light_on"},
		{ID: "off", Name: "light_off"},
		{ID: "longer", Name: "list_list", Description: "list list list"},
		{ID: "exact", Name: "list"},
		{ID: "chinese", Description: "查询城市天气预报"},
		{ID: "japanese", Description: "カレンダーに予定を追加する"},
		{ID: "korean", Description: "파일을 삭제합니다"},
		{ID: "mixed", Description: "生成PDF文件"},
	})
	for query, want := range map[string]string{
		"http status": "camel", "ＨＴＴＰ": "camel", "url": "plural", "github": "brand", "file system": "compound",
		"translating a document": "stem", "resume": "accent", "invoices": "named",
		"turn the light off": "off", "turn the light on": "on", " List ": "exact",
		"北京的天气": "chinese", "カレンダー": "japanese", "파일 삭제": "korean", "pdf": "mixed",
		"": "", "?!": "", "zebra": "", "\xff": "",
	} {
		if got := strings.Join(find(t, index, query, 1), ""); got != want {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestLimitTakesAPrefixOfTheRanking(t *testing.T) {
	text := rapid.OneOf(rapid.StringMatching(`((red|green|blue|天气) ){0,4}`), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		var docs []search.Document
		for i, description := range rapid.SliceOfN(text, 0, 40).Draw(t, "docs") {
			docs = append(docs, search.Document{ID: fmt.Sprint(i), Description: description})
		}
		index, query, limit := search.New(docs), text.Draw(t, "query"), rapid.IntRange(1, 8).Draw(t, "limit")
		all := find(t, index, query, 0)
		if got := find(t, index, query, limit); !slices.Equal(got, all[:min(limit, len(all))]) {
			t.Fatalf("top %d is %v, of %v", limit, got, all)
		}
	})
}

func TestEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := search.New(nil).Search(ctx, "x", 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestToolDocumentDetail(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object","properties":{"unit":{"type":"string","description":"Scale","enum":["kelvin",1]}},"required":["unit"]}`: "unit Scale kelvin",
		`{"properties":{"cut":{"descr`: "cut",
		`"text"`:                       "",
		``:                             "",
	} {
		if got := search.ToolDocument("id", "s", mcp.Tool{InputSchema: []byte(schema)}).Detail; got != want {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
}
