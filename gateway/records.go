package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/patchbay/patchbay/store"
)

const (
	loginVersion = 1
	loginTTL     = 15 * time.Minute
)

// A loginRecord is a link that was handed out, or a browser's visit to an
// upstream's authorization server.
type loginRecord struct {
	Version int    `json:"version"`
	User    string `json:"user"`
	Server  string `json:"server"`

	// These are a visit's.
	Ticket  string `json:"ticket,omitempty"`  // of its link
	Browser string `json:"browser,omitempty"` // the digest of its cookie
}

func linkKey(ticket string) string { return "gateway/link/" + digest(ticket) }
func visitKey(state string) string { return "gateway/visit/" + digest(state) }

// records keeps the logins under way.
type records struct{ store store.Store }

func (rs records) put(ctx context.Context, key string, r loginRecord) error {
	r.Version = loginVersion
	data, err := json.Marshal(r)
	if err == nil {
		_, err = rs.store.Put(ctx, key, data, store.PutOptions{TTL: loginTTL})
	}
	return err
}

func (rs records) get(ctx context.Context, key string) (r loginRecord, _ store.Revision, err error) {
	item, err := rs.store.Get(ctx, key)
	switch {
	case err != nil:
	case json.Unmarshal(item.Value, &r) == nil && r.Version > loginVersion:
		err = fmt.Errorf("a login of version %d: %w", r.Version, store.ErrNewerFormat)
	case r.Version != loginVersion || r.User == "":
		err = fmt.Errorf("a login: %w", store.ErrDamaged)
	}
	return r, item.Revision, err
}

// take is get, but only one caller gets the record.
func (rs records) take(ctx context.Context, key string) (loginRecord, error) {
	r, revision, err := rs.get(ctx, key)
	if err == nil {
		err = rs.store.Delete(ctx, key, store.DeleteOptions{IfRevision: revision})
	}
	return r, err
}
