package search_test

import (
	"context"
	"fmt"
	"log"

	"github.com/patchbay/patchbay/mcp"
	"github.com/patchbay/patchbay/session/search"
)

func Example() {
	index := search.New([]search.Document{
		search.ToolDocument("fs:readFile", "fs", mcp.Tool{Name: "readFile", Description: "Return the text of a file"}),
		search.ToolDocument("fs:writeFile", "fs", mcp.Tool{Name: "writeFile", Description: "Replace the text of a file"}),
		search.ToolDocument("mail:send", "mail", mcp.Tool{Name: "send", Description: "Send a message"}),
	})
	hits, err := index.Search(context.Background(), "writing files", 5)
	if err != nil {
		log.Fatal(err)
	}
	for _, hit := range hits {
		fmt.Println(hit.ID)
	}
	// Output:
	// fs:writeFile
	// fs:readFile
}
