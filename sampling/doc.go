// Package sampling lets MCP servers ask the host's language model.
//
// A server can sample only if the host grants it a [Handler]. A [Bridge] makes one
// from any llm.Provider, and holds each server to a [Budget]:
//
//	bridge, err := sampling.NewBridge(sampling.Options{
//		Models: []sampling.Model{{Name: "small", Provider: model}},
//		Approve: func(_ context.Context, req *sampling.Request) error {
//			if req.Origin.Server != "docs" {
//				return sampling.ErrDeclined
//			}
//			return nil
//		},
//	})
//	if err != nil {
//		return err
//	}
//	h, err := host.New(host.Options{Servers: servers, Handlers: client.Handlers{Sampling: bridge.Handler()}})
//
// The model sees only what the server sends, and nothing of the user's
// conversation. To answer in another way, set [Handler.Sample] yourself.
package sampling
