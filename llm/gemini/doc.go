// Package gemini is an [llm.Provider] for Google's models, through the
// generateContent method of the Gemini API.
//
//	model, err := gemini.New(gemini.Options{Model: "gemini-flash-latest"}) // reads GEMINI_API_KEY
//	if err != nil {
//		return err
//	}
//	resp, err := model.Generate(ctx, &llm.Request{Messages: []llm.Message{llm.User("Hello")}}, nil)
//
// Gemini caches a repeated start of a prompt by itself, and the provider keeps
// that start the same from step to step. Thought signatures come back as a
// reasoning part of the message. Keep that part in the history, and the provider
// sends each signature back in its place.
//
// Its key in [llm.Request.VendorFields] is "gemini".
package gemini
