// Package models picks a provider from a model's name and the environment, so
// that one flag or setting can name any vendor's model:
//
//	model, err := models.FromEnv(models.Options{Model: "anthropic:claude-sonnet-5-5"})
//
// Only the prefixes "anthropic:" and "gemini:" give those vendors' own APIs, with
// prompt caching. A bare name such as "claude-sonnet-5-5" uses their
// OpenAI-compatible endpoints.
//
// A program that needs a provider's other options calls that package's New.
package models
