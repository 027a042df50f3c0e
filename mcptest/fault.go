package mcptest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/patchbay/patchbay/internal/mcpcore/codec"
)

// A Fault is one thing that can go wrong with a message.
type Fault string

// The faults.
const (
	// FaultDelay holds the message up, and with it what follows on its stream.
	FaultDelay Fault = "delay"
	// FaultDrop loses the message. A request over HTTP is then never answered.
	FaultDrop Fault = "drop"
	// FaultDuplicate delivers the message twice.
	FaultDuplicate Fault = "duplicate"
	// FaultReorder lets the next message overtake it, if one comes in time.
	FaultReorder Fault = "reorder"
	// FaultTruncate delivers only the start of the message. Over HTTP, half of
	// the responses break off there.
	FaultTruncate Fault = "truncate"
	// FaultGarbage delivers something that is no protocol message before it.
	FaultGarbage Fault = "garbage"
	// FaultCrash loses the message and ends the connection. Over HTTP it breaks
	// every request under way, and the protocol sessions are forgotten.
	FaultCrash Fault = "crash"
	// FaultStall makes the message's receiver stop reading for a while. Over HTTP
	// that holds up every request, or every response.
	FaultStall Fault = "stall"
)

// Rates gives each fault's chance, from 0 to 1, of striking a message. At most
// one strikes it, so together they must not exceed 1.
type Rates map[Fault]float64

// Faults says what goes wrong between a client and a server. Put it in front of
// the server with [Faults.Stream] or [Faults.Handler]. The zero value lets every
// message pass.
type Faults struct {
	// Seed decides the faults: under one seed, the nth message that may be struck
	// in a direction always meets the same one. The count runs over all
	// connections, so a server that is started again does not repeat its crash.
	Seed uint64

	// ToServer and ToClient are the rates for the messages in each direction.
	ToServer, ToClient Rates

	// Methods, if set, spares all messages but those of these methods and the
	// responses to them. With only "tools/call", connecting always works.
	Methods []string

	// Delay is the most that a message is delayed, or waits to be overtaken, by
	// default 10 ms. Stall is how long a receiver stops reading, by default 1 s.
	Delay, Stall time.Duration

	// Allow, if set, is asked before each fault, and can record it or call it off.
	// It may be called from several goroutines at once.
	Allow func(Injection) bool
}

// An Injection is a fault that is about to strike.
type Injection struct {
	Fault    Fault
	ToServer bool
	Method   string // of the message, or of the request that it answers
	Message  string
}

func (r Rates) check() error {
	known := []Fault{FaultDelay, FaultDrop, FaultDuplicate, FaultReorder, FaultTruncate, FaultGarbage, FaultCrash, FaultStall}
	sum := 0.0
	for fault, rate := range r {
		if !slices.Contains(known, fault) {
			return fmt.Errorf("mcptest: %q is not a fault", fault)
		}
		if !(rate >= 0 && rate <= 1) {
			return fmt.Errorf("mcptest: the rate of %s is %v, which is not from 0 to 1", fault, rate)
		}
		sum += rate
	}
	if sum > 1+1e-9 {
		return fmt.Errorf("mcptest: the rates of one direction add up to %.3g, which is over 1", sum)
	}
	return nil
}

// A lane is one direction, over all connections to one server.
type lane struct {
	Faults
	toServer bool
	rates    Rates
	order    []Fault

	mu     sync.Mutex
	dice   *rand.Rand
	passed chan struct{} // closed, and replaced, whenever a message is delivered
}

// lanes returns both directions.
func (f Faults) lanes() (toServer, toClient *lane, err error) {
	f.Delay, f.Stall = cmp.Or(f.Delay, 10*time.Millisecond), cmp.Or(f.Stall, time.Second)
	f.Methods = slices.Clone(f.Methods)
	newLane := func(rates Rates, direction uint64) *lane {
		return &lane{
			Faults: f, toServer: direction == 0, rates: maps.Clone(rates), order: slices.Sorted(maps.Keys(rates)),
			dice: rand.New(rand.NewPCG(f.Seed, direction)), passed: make(chan struct{}),
		}
	}
	if err = cmp.Or(f.ToServer.check(), f.ToClient.check()); err == nil && min(f.Delay, f.Stall) < 0 {
		err = fmt.Errorf("mcptest: a delay of %s or a stall of %s is negative", f.Delay, f.Stall)
	}
	return newLane(f.ToServer, 0), newLane(f.ToClient, 1), err
}

// A fate is what becomes of one message.
type fate struct {
	fault Fault   // empty if it passes unharmed
	size  float64 // in [0, 1): how long a delay is, where a cut falls, which garbage
	heads bool
}

func (l *lane) roll(method string, message []byte) fate {
	if len(l.Methods) > 0 && !slices.Contains(l.Methods, method) {
		return fate{}
	}
	l.mu.Lock()
	throw, f := l.dice.Float64(), fate{size: l.dice.Float64(), heads: l.dice.IntN(2) == 0}
	l.mu.Unlock()
	for _, fault := range l.order {
		if throw -= l.rates[fault]; throw < 0 {
			if l.Allow == nil || l.Allow(Injection{fault, l.toServer, method, string(message)}) {
				f.fault = fault
			}
			break
		}
	}
	return f
}

// next returns a channel that is closed when another message has been delivered.
func (l *lane) next() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.passed
}

func (l *lane) delivered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.passed)
	l.passed = make(chan struct{})
}

func (f fate) delay(most time.Duration) time.Duration { return time.Duration(f.size * float64(most)) }

// cut returns a start of message that is neither empty nor all of it.
func (f fate) cut(message []byte) []byte {
	return message[:min(len(message), 1+int(f.size*float64(len(message)-1)))]
}

func (f fate) garbage() []byte {
	kinds := []string{
		"Listening on stdio. Press Ctrl+C to stop.",
		"\x1b[31mWARN\x1b[0m \x00\xff\xfe deprecated",
		`{"level":"warn","msg":"no such file","code":2}`,
		"<html><title>502 Bad Gateway</title></html>",
		"[12:00:01] ready",
		"[DONE]",
		"null",
		"}{",
	}
	return []byte(kinds[int(f.size*float64(len(kinds)))])
}

// A link is one connection or protocol session. It remembers the methods of the
// requests on it, since their responses do not name them.
type link struct{ methods sync.Map }

func (k *link) method(message []byte, toServer bool) string {
	type request struct {
		id       string
		toServer bool
	}
	env, _ := codec.Parse(message, codec.DefaultMaxDepth)
	if env.Method == nil {
		asked, _ := k.methods.LoadAndDelete(request{string(env.ID), !toServer})
		method, _ := asked.(string)
		return method
	}
	if env.ID != nil {
		k.methods.Store(request{string(env.ID), toServer}, string(env.Method))
	}
	return string(env.Method)
}
