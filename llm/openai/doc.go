// Package openai is an [llm.Provider] for OpenAI and for the services that imitate
// it: Azure, Anthropic, Gemini, OpenRouter, Ollama, llama.cpp and others. It uses
// Chat Completions or Responses, always streaming.
//
// [New] takes a [Preset], which knows a service's address and the variable that
// holds its key. Without one it takes any base URL:
//
//	model, err := openai.New(openai.Options{Preset: openai.OpenAI}) // reads OPENAI_API_KEY
//	local, err := openai.New(openai.Options{BaseURL: "http://localhost:8080/v1"})
//
// [FromEnv] picks the preset from a model's name, a base URL and the environment:
//
//	model, err := openai.FromEnv(openai.Options{Model: "ollama:qwen3:8b"})
//
// Services differ in what they take. When one refuses a setting by name, such as
// the temperature or a call's id, the provider sends the request again with that
// changed. Its key in [llm.Request.VendorFields] is "openai".
//
// Packages anthropic and gemini speak those vendors' own APIs, and package models
// picks among all three.
package openai
