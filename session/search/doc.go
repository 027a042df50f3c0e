// Package search ranks short documents, such as tool definitions, against a query in
// plain words. A Session uses it for its Search method.
//
// [Index] is the built-in ranking. It is lexical, runs in process, and needs no model:
//
//	index := search.New([]search.Document{
//		{ID: "fs:read", Name: "read_file", Description: "Read the text of a file"},
//		{ID: "crm:find", Name: "find_customer", Description: "Look up a customer by email"},
//	})
//	hits, err := index.Search(ctx, "open a file", 5)
//
// To rank in another way, such as by embeddings, give a [Ranker] to host.Options or
// session.Options. It is handed the documents, and returns a [Searcher] over them.
package search
