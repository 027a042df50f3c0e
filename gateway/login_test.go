package gateway_test

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/patchbay/patchbay/elicitation"
	"github.com/patchbay/patchbay/gateway"
	"github.com/patchbay/patchbay/internal/oidctest"
	"github.com/patchbay/patchbay/store"
)

// A browser is one person's. It follows redirects only when told to.
type browser struct {
	*rig
	via    *http.Client
	header []string
}

func (r *rig) browser(person string, header ...string) *browser {
	jar, err := cookiejar.New(nil)
	r.must(err)
	via := &http.Client{Transport: r.web.Transport, Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return &browser{r, via, append(header, oidctest.PersonHeader, person)}
}

// follow returns the URL to which the given number of redirects lead.
func (b *browser) follow(url string, redirects int) string {
	b.Helper()
	for range redirects {
		page := b.fetch(b.via, http.MethodGet, url, "", b.header...)
		if url = page.header.Get("Location"); url == "" {
			b.Fatalf("no redirect: %v", page)
		}
	}
	return url
}

// open returns the page at the end of all redirects.
func (b *browser) open(url string) string {
	for {
		page := b.fetch(b.via, http.MethodGet, url, "", b.header...)
		if url = page.header.Get("Location"); url == "" {
			return page.String()
		}
	}
}

var linkInText = regexp.MustCompile(`http://\S+`)

func (g *guest) link() string {
	g.r.Helper()
	said := g.call("bank__login", nil)
	g.r.want(said, "tool_error", "log in", "http://")
	return linkInText.FindString(said)
}

func TestLoginByALinkInText(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		b := r.newBank()
		s := r.serve(b.config(), gateway.Options{})
		token := r.idp.Token("ada", nil)
		ada, bob := s.connect(token, revision, elicitation.Handler{}), s.as("bob", revision)
		r.want(ada.tools(), "bank__login")
		link := ada.link()
		r.want(ada.call("bank__account", nil), "tool_error", link)
		r.want(r.browser("ada").open(link), "200 ", "logged in")
		r.equal(ada.call("bank__account", nil), "ok account of ada")
		r.want(ada.tools(), "bank__account")
		r.wantNot(ada.tools(), "bank__login")

		r.want(r.browser("ada").open(link), "404 ", "has been used")
		r.want(bob.call("bank__account", nil), "tool_error", "log in")
		r.wantNot(b.seen.String(), token)
	})
}

func TestLoginByALinkThatTheClientOpens(t *testing.T) {
	eachEra(t, func(r *rig, revision string) {
		s := r.serve(r.newBank().config(), gateway.Options{})
		opened := make(chan string, 1)
		opening := func(action elicitation.Action) elicitation.Handler {
			return elicitation.Handler{Link: func(_ context.Context, link *elicitation.Link) (elicitation.Action, error) {
				opened <- link.URL
				return action, nil
			}}
		}
		declined := s.connect(r.idp.Token("ada", nil), revision, opening(elicitation.Decline)).call("bank__account", nil)
		r.want(declined, "tool_error", receive(r, opened))

		// The client accepts at once, and the person takes their time.
		call := s.connect(r.idp.Token("ada", nil), revision, opening(elicitation.Accept))
		said := make(chan string)
		go func() { said <- call.call("bank__account", nil) }()
		r.want(r.browser("ada").open(receive(r, opened)), "200 ")
		r.equal(receive(r, said), "ok account of ada")
	})
}

// The way of a login has five URLs: the link, the provider's page, the return from
// there, the bank's page, and the return from there.
func TestSendingSomebodyAURLGainsNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.newBank().config(), gateway.Options{})
	guests := map[string]*guest{"eve": s.as("eve", newEra), "bob": s.as("bob", newEra)}
	for redirects := range 5 {
		for _, inLogin := range []bool{false, true} {
			sender, receiver := r.browser("eve"), r.browser("bob")
			if inLogin { // of his own, so that he has a cookie
				receiver.follow(guests["bob"].link(), 3)
			}
			// Eve gains if Bob's account becomes hers, or if he comes to use hers.
			url := sender.follow(guests["eve"].link(), redirects)
			r.want(receiver.open(url), "403 ")
			for _, g := range guests {
				r.want(g.call("bank__account", nil), "tool_error", "log in")
			}
		}
	}

	// Nor does it help her if Bob sends back the address of the page that refused him.
	eve, bob := r.browser("eve"), r.browser("bob")
	refused := bob.follow(eve.follow(guests["eve"].link(), 3), 1)
	r.want(bob.open(refused), "403 ")
	r.want(eve.open(refused), "404 ")

	// One server's code is not taken for another's.
	r.want(eve.open(strings.Replace(eve.follow(guests["eve"].link(), 4), "callback/bank", "callback/other", 1)), "403 ")

	r.want(eve.open(guests["eve"].link()), "200 ")
	r.equal(guests["eve"].call("bank__account", nil), "ok account of eve")
	r.want(guests["bob"].call("bank__account", nil), "tool_error")
}

func TestLoginEndsOnAnyReplica(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	config := r.newBank().config()
	config.Store = store.NewMemory()
	first := r.serve(config, gateway.Options{})
	ada, browser := first.as("ada", newEra), r.browser("ada")
	url := ada.link()
	for range 4 {
		other := r.serve(config, gateway.Options{URL: first.url})
		url = browser.follow(strings.Replace(url, first.origin, other.origin, 1), 1)
	}
	last := r.serve(config, gateway.Options{URL: first.url})
	r.want(browser.open(strings.Replace(url, first.origin, last.origin, 1)), "200 ")
	r.equal(ada.call("bank__account", nil), "ok account of ada")
	r.equal(last.as("ada", oldEra).call("bank__account", nil), "ok account of ada")
}

// agedLinks stores each login link as if it had been handed out some time ago.
type agedLinks struct {
	store.Store
	age time.Duration
}

func (a agedLinks) Put(ctx context.Context, key string, value []byte, opts store.PutOptions) (store.Revision, error) {
	if strings.HasPrefix(key, "gateway/link/") && opts.TTL > 0 {
		opts.TTL = max(opts.TTL-a.age, time.Nanosecond)
	}
	return a.Store.Put(ctx, key, value, opts)
}

func TestALinkLastsFifteenMinutes(t *testing.T) {
	t.Parallel()
	for age, want := range map[time.Duration]string{14 * time.Minute: "logged in", 15 * time.Minute: "has expired"} {
		r := newRig(t)
		config := r.newBank().config()
		config.Store = agedLinks{store.NewMemory(), age}
		link := r.serve(config, gateway.Options{}).as("ada", newEra).link()
		r.want(r.browser("ada").open(link), want)
	}
}

func TestLoginWithAProgramsOwnIdentity(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	s := r.serve(r.newBank().config(), gateway.Options{Identify: byToken})
	ada := s.connect("ada", newEra, elicitation.Handler{})
	r.want(r.browser("ada").open(ada.link()), "403 ", "not signed in")
	r.want(r.browser("bob", "Authorization", "Bearer bob").open(ada.link()), "403 ", "another user")
	r.want(r.browser("ada", "Authorization", "Bearer ada").open(ada.link()), "200 ")
	r.equal(ada.call("bank__account", nil), "ok account of ada")
}

func TestNoLinkForALoginThatIsNotTheUsers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	config := r.newBank().config()
	s := r.serve(config, gateway.Options{Tokens: []string{"sesame"}})
	config.Servers[0].Shared = true
	for _, g := range []*guest{s.connect("sesame", newEra, elicitation.Handler{}), r.serve(config, gateway.Options{}).as("ada", newEra)} {
		r.wantNot(g.tools()+g.call("bank__account", nil), "login/", "__login", "ok ")
	}
}
