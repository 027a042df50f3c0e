package mcp

import "encoding/json"

// Resource is the definition of something that can be read.
type Resource struct {
	URI         string       `json:"uri"`
	Name        string       `json:"name"`
	Title       string       `json:"title,omitzero"`
	Description string       `json:"description,omitzero"`
	MIMEType    string       `json:"mimeType,omitzero"`
	Size        *int64       `json:"size,omitzero"`
	Annotations *Annotations `json:"annotations,omitzero"`
	Icons       []Icon       `json:"icons,omitzero"`
	Meta        Meta         `json:"_meta,omitzero"`
	Extra       Fields       `json:",embed"`
}

// ResourceTemplate defines a family of resources by an RFC 6570 URI template.
type ResourceTemplate struct {
	URITemplate string       `json:"uriTemplate"`
	Name        string       `json:"name"`
	Title       string       `json:"title,omitzero"`
	Description string       `json:"description,omitzero"`
	MIMEType    string       `json:"mimeType,omitzero"`
	Annotations *Annotations `json:"annotations,omitzero"`
	Icons       []Icon       `json:"icons,omitzero"`
	Meta        Meta         `json:"_meta,omitzero"`
	Extra       Fields       `json:",embed"`
}

// ResourceContents is what a resource holds: Blob if that is set, or else Text.
type ResourceContents struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType,omitzero"`
	Text     string `json:"text,omitzero"`
	Blob     string `json:"blob,omitzero"` // in base64
	Meta     Meta   `json:"_meta,omitzero"`
	Extra    Fields `json:",embed"`
}

// Bytes returns the decoded Blob, or else the Text.
func (r ResourceContents) Bytes() ([]byte, error) {
	if r.Blob == "" {
		return []byte(r.Text), nil
	}
	return decodeBase64(r.Blob)
}

// ListResourcesResult is one page of resources.
type ListResourcesResult struct {
	Resources  []Resource `json:"resources"`
	NextCursor *string    `json:"nextCursor,omitzero"`
	TTLMs      *int64     `json:"ttlMs,omitzero"`
	CacheScope CacheScope `json:"cacheScope,omitzero"`
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Meta       `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"`
}

// ListTemplatesResult is one page of resource templates.
type ListTemplatesResult struct {
	Templates  []ResourceTemplate `json:"resourceTemplates"`
	NextCursor *string            `json:"nextCursor,omitzero"`
	TTLMs      *int64             `json:"ttlMs,omitzero"`
	CacheScope CacheScope         `json:"cacheScope,omitzero"`
	ResultType ResultType         `json:"resultType,omitzero"`
	Meta       Meta               `json:"_meta,omitzero"`
	Extra      Fields             `json:",embed"`
}

// ResourceParams names a resource: to read it, to subscribe to it, or to say
// that it changed.
type ResourceParams struct {
	URI            string                     `json:"uri"`
	InputResponses map[string]json.RawMessage `json:"inputResponses,omitzero"`
	RequestState   *string                    `json:"requestState,omitzero"`
	Meta           Meta                       `json:"_meta,omitzero"`
	Extra          Fields                     `json:",embed"`
}

// ReadResourceResult holds the contents of a resource.
type ReadResourceResult struct {
	Contents   []ResourceContents `json:"contents"`
	TTLMs      *int64             `json:"ttlMs,omitzero"`
	CacheScope CacheScope         `json:"cacheScope,omitzero"`
	ResultType ResultType         `json:"resultType,omitzero"`
	Meta       Meta               `json:"_meta,omitzero"`
	Extra      Fields             `json:",embed"`
}
