// Package mcp defines the data of the Model Context Protocol, for every
// revision from 2024-11-05 to 2026-07-28.
//
// Most programs meet these types in results. They read a tool's content by its Type:
//
//	for _, c := range result.Content { // of a *CallToolResult
//		switch c.Type {
//		case mcp.ContentText:
//			fmt.Println(c.Text)
//		case mcp.ContentImage:
//			show(c.MIMEType, c.Data) // in base64
//		}
//	}
//
// [Text], [Image] and [Audio] make content. Three errors occur throughout the
// library, and errors.As finds them: an [*Error] is one of the protocol, a
// [*ValidationError] lists how a value breaks its schema, and a [*LimitError] names
// a limit that was exceeded.
//
// One set of types serves all revisions: a field that a revision lacks is
// simply zero. Members that a type has no field for are kept in its Extra
// field, so nothing is lost when a value is decoded and encoded again. So is a
// flag such as isError when it was spelled out as false.
// Arguments, schemas, structured content and the values of _meta stay raw JSON,
// so large numbers and the order of keys arrive unchanged.
//
// The types work with encoding/json. Unlike that package, they match member
// names by case, as the protocol does.
package mcp
