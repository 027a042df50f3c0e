// Package person lets code deep beneath a request, such as a login, stop that
// request's clocks while it waits for a person.
package person

import "context"

type hookKey struct{}

// WithHook returns a context under which [Wait] calls pause.
func WithHook(ctx context.Context, pause func() (resume func())) context.Context {
	return context.WithValue(ctx, hookKey{}, pause)
}

// Wait stops the clocks of the request that ctx belongs to, if there is one,
// until resume is called.
func Wait(ctx context.Context) (resume func()) {
	if pause, ok := ctx.Value(hookKey{}).(func() func()); ok {
		return pause()
	}
	return func() {}
}
