package openai

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"

	goopenai "github.com/sashabaranov/go-openai"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
	"github.com/patchbay/patchbay/internal/toolschema"
	"github.com/patchbay/patchbay/llm"
	"github.com/patchbay/patchbay/llm/internal/wire"
)

// A call is one attempt at a request: what the two APIs have in common.
type call struct {
	*wire.Call
	opts   *Options
	api    API
	output toolschema.Output
}

// attempt sends a request once, through whichever API fits it.
func (p *Provider) attempt(w *wire.Call) (err error) {
	c, req := &call{Call: w, opts: &p.opts, api: ChatCompletions}, w.Request
	fitsChatOnly := func() bool {
		return hasAudio(req.Messages) || req.MaxTokens > 0 && req.MaxTokens < minOutputTokens && len(req.Tools) == 0
	}
	if c.Quirks.Has(useResponses) && (p.opts.API == Responses || !fitsChatOnly()) {
		c.api = Responses
	}
	if p.opts.Preset == Anthropic && (req.Effort != "" || len(req.OutputSchema) > 0) {
		return wire.Unsupported("Anthropic's compatible endpoint does not honour Effort or OutputSchema: use package llm/anthropic")
	}
	if c.output, err = c.OutputSchema(); err != nil {
		return err
	}
	if err := c.Prepare(string(c.api), c.historyRules()); err != nil {
		return err
	}
	if c.Quirks.Has(alternateRoles) {
		c.Messages = alternate(c.Messages)
	}
	send := c.chat
	if c.api == Responses {
		send = c.responses
	}
	if c.Service.Tools.Dialect == toolschema.Ollama {
		return c.withinOllamasWindow(send)
	}
	return send()
}

func (c *call) effort() string { return cmp.Or(string(c.Request.Effort), c.opts.ReasoningEffort) }

// reasoning returns what this provider left in m, if it may go back.
func (c *call) reasoning(m llm.Message) []json.RawMessage {
	if c.Quirks.Has(noReasoningReplay) {
		return nil
	}
	return c.Reasoning(m)
}

// client returns a go-openai client whose one request goes through [call.Do].
func (c *call) client() *goopenai.Client {
	config := goopenai.DefaultConfig(c.Service.APIKey)
	config.BaseURL = c.Service.URL("")
	switch {
	case c.opts.Preset != Azure:
		// Anthropic's endpoint takes a bearer token like any other, and the
		// library's configuration for it would send no key at all.
	case c.opts.APIVersion != "":
		config.APIType, config.APIVersion = goopenai.APITypeAzure, c.opts.APIVersion
		config.AzureModelMapperFunc = func(string) string { return url.PathEscape(c.opts.Model) }
	default:
		// This type sends Azure's key header and leaves the path alone.
		config.APIType = goopenai.APITypeCloudflareAzure
		config.BaseURL += "/openai/v1"
	}
	config.HTTPClient = c
	return goopenai.NewClientWithConfig(config)
}

// Do is the HTTPDoer beneath go-openai. The library supplies the address, the
// headers and the settings. Do adds what its types cannot express or would encode
// anew at every step. It keeps the reply for the exchange to read, because the
// library takes a cut stream for a whole one.
func (c *call) Do(req *http.Request) (*http.Response, error) {
	settings, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	// The library never sees the model's name, or it would judge the request by
	// it, even where the name means something else.
	b := wire.AppendText(c.OpenBody(), "model", c.opts.Model)
	for name, value := range codec.Members(settings) {
		if string(name) != "model" && !codec.IsNull(value) {
			b = append(wire.AppendName(b, string(name)), value...)
		}
	}
	if t := c.Request.Temperature; t != nil && !c.Quirks.Has(noTemperature) { // the library omits a 0
		b = strconv.AppendFloat(wire.AppendName(b, "temperature"), min(max(*t, 0), 2), 'f', -1, 64)
	}
	if b = c.appendTools(b); c.api == Responses {
		b = c.appendInput(b)
	} else {
		b = c.appendMessages(b)
	}
	if b, err = c.CloseBody(b); err != nil {
		return nil, err
	}
	if c.Service.APIKey == "" {
		req.Header.Del("api-key")
	}
	if err := c.HTTP.Post(req.URL.String(), req.Header, b); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
}

// appendTools appends the tools and the choice among them.
func (c *call) appendTools(b []byte) []byte {
	if len(c.Tools.Names) == 0 {
		return b // services refuse an empty list, and a choice without a list
	}
	opening, closing, strict := `{"type":"function","function":{`, `}}`, ""
	if c.api == Responses {
		// Responses is strict unless told otherwise, which makes every argument required.
		opening, closing, strict = `{"type":"function",`, `}`, `,"strict":false`
	}
	b = append(c.Tools.Append(append(b, `,"tools":[`...), opening, strict+closing), ']')
	switch choice := c.Request.ToolChoice; {
	case choice.Name != "":
		b = append(b, `,"tool_choice":`+opening+`"name":`...)
		return append(codec.AppendString(b, c.Service.Tools.Name(choice.Name)), closing...)
	case choice.Mode != llm.ToolsAuto:
		return wire.AppendText(b, "tool_choice", string(choice.Mode))
	}
	return b
}
