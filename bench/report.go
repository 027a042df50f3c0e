package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// table is one table of the report, in Markdown.
type table struct {
	header string
	rows   []row
	cells  func(samples [][]sample) []string // by pair, then by round
}

type row struct {
	name  string
	work  work
	pairs []pair
}

func own(names ...string) (pairs []pair) {
	for _, name := range names {
		pairs = append(pairs, pair{Client: name, Server: name})
	}
	return pairs
}

func header(columns ...string) string {
	return fmt.Sprintf("\n| %s |\n|%s\n", strings.Join(columns, " | "), strings.Repeat("---|", len(columns)))
}

func tables(withReleased bool) []table {
	const small = 16
	sdks, all := own(ours, mcpGo, goSDK), own(ours, mcpGo, goSDK, floor)
	pinned, busy := work{Pinned: true, Send: small}, work{InFlight: inFlight, Send: small}
	against := func(peer string) []pair { return append([]pair{{Client: ours, Server: peer}}, own(peer)...) }
	large := func(p payload) work { return work{Receive: mebibyte, Payload: p} }
	direct, relayed := own(ours)[0], pair{Client: ours, Server: ours, Relayed: true}
	list := []table{{
		header("work", "times the faster peer", "Patchbay /s", "mcp-go /s", "go-sdk /s", "floor /s", "p50", "p99", "client allocations (peers)", "client bytes"),
		[]row{
			{name: "stdio echo, one at a time, one core", work: pinned, pairs: all},
			{name: "stdio echo, one at a time, two cores", work: work{Send: small}, pairs: all},
			{name: "stdio echo, 64 in flight", work: busy, pairs: sdks},
			{name: "HTTP echo, one at a time", work: work{HTTP: true, Send: small}, pairs: all},
			{name: "HTTP echo, 64 in flight", work: work{HTTP: true, InFlight: inFlight, Send: small}, pairs: all},
			{name: "1 MiB of prose", work: large(prose), pairs: all},
			{name: "1 MiB of JSON as text: tool definitions", work: large(catalogue), pairs: all},
			{name: "1 MiB of JSON as text: short records", work: large(records), pairs: all},
			{name: "1 MiB of log lines", work: large(logLines), pairs: all},
			{name: "1 MiB of text outside ASCII", work: large(foreign), pairs: all},
			{name: "1 MiB base64 image", work: large(image), pairs: all},
			{name: "1 MiB of structured content", work: large(structured), pairs: sdks},
			{name: "16 MiB of prose", work: work{Receive: 16 * mebibyte}, pairs: all},
			{name: "1 MiB sent and echoed", work: work{Send: mebibyte}, pairs: all},
			{name: "listing 1,000 tools", work: work{List: 1000}, pairs: sdks},
		},
		headToHead,
	}, {
		header("Patchbay's client against a peer's server", "rate, times the peer's own client", "times less client CPU"),
		[]row{
			{name: "mcp-go, one at a time, one core", work: pinned, pairs: against(mcpGo)},
			{name: "mcp-go, 64 in flight", work: busy, pairs: against(mcpGo)},
			{name: "go-sdk, one at a time, one core", work: pinned, pairs: against(goSDK)},
			{name: "go-sdk, 64 in flight", work: busy, pairs: against(goSDK)},
		},
		func(s [][]sample) []string {
			return []string{
				fmt.Sprintf("%.1f", median(s, func(i int) float64 { return s[0][i].Rate / s[1][i].Rate })),
				fmt.Sprintf("%.1f", median(s, func(i int) float64 { return float64(s[1][i].CPU) / float64(s[0][i].CPU) })),
			}
		},
	}, {
		header("gateway", "p50 direct", "p50 added", "p99 added"),
		[]row{{name: "gateway on stdio, one at a time", work: work{Send: small}, pairs: []pair{direct, relayed}}},
		func(s [][]sample) []string {
			return []string{
				duration(median(s, func(i int) float64 { return float64(s[0][i].P50) })),
				duration(median(s, func(i int) float64 { return float64(s[1][i].P50 - s[0][i].P50) })),
				duration(median(s, func(i int) float64 { return float64(s[1][i].P99 - s[0][i].P99) })),
			}
		},
	}}
	if !withReleased {
		return list
	}
	both := []pair{direct, {Client: ours, Server: ours, Released: true}}
	return append(list, table{
		header("against the released commit", "times its rate", "client allocations (its)"),
		[]row{
			{name: "released: stdio echo, one at a time, one core", work: pinned, pairs: both},
			{name: "released: stdio echo, one at a time, two cores", work: work{Send: small}, pairs: both},
			{name: "released: stdio echo, 64 in flight", work: busy, pairs: both},
			{name: "released: HTTP echo, one at a time", work: work{HTTP: true, Send: small}, pairs: both},
			{name: "released: HTTP echo, 64 in flight", work: work{HTTP: true, InFlight: inFlight, Send: small}, pairs: both},
			{name: "released: 1 MiB of prose", work: large(prose), pairs: both},
			{name: "released: 16 MiB of prose", work: work{Receive: 16 * mebibyte}, pairs: both},
			{name: "released: 1 MiB sent and echoed", work: work{Send: mebibyte}, pairs: both},
			{name: "released: listing 1,000 tools", work: work{List: 1000}, pairs: both},
		},
		func(s [][]sample) []string {
			allocs := func(who int) float64 { return median(s, func(i int) float64 { return s[who][i].Allocs }) }
			return []string{
				fmt.Sprintf("%.2f", median(s, func(i int) float64 { return s[0][i].Rate / s[1][i].Rate })),
				fmt.Sprintf("%.0f (%.0f)", allocs(0), allocs(1)),
			}
		},
	}, table{
		header("gateway against the released commit's", "p50 added", "p50 that it adds", "ratio"),
		[]row{{
			name: "released: gateway on stdio", work: work{Send: small},
			pairs: []pair{direct, relayed, {Client: ours, Server: ours, Relayed: true, Released: true}},
		}},
		func(s [][]sample) []string {
			added := func(who, i int) float64 { return float64(s[who][i].P50 - s[0][i].P50) }
			return []string{
				duration(median(s, func(i int) float64 { return added(1, i) })),
				duration(median(s, func(i int) float64 { return added(2, i) })),
				fmt.Sprintf("%.2f", median(s, func(i int) float64 { return added(1, i) / added(2, i) })),
			}
		},
	})
}

func headToHead(s [][]sample) []string {
	cells := []string{fmt.Sprintf("%.1f", median(s, func(i int) float64 { return s[0][i].Rate / max(s[1][i].Rate, s[2][i].Rate) })), "", "", "", ""}
	var allocs []float64
	for who := range s {
		cells[1+who] = count(median(s, func(i int) float64 { return s[who][i].Rate }))
		allocs = append(allocs, median(s, func(i int) float64 { return s[who][i].Allocs }))
	}
	return append(cells,
		duration(median(s, func(i int) float64 { return float64(s[0][i].P50) })),
		duration(median(s, func(i int) float64 { return float64(s[0][i].P99) })),
		fmt.Sprintf("%.0f (%.0f, %.0f)", allocs[0], allocs[1], allocs[2]),
		size(median(s, func(i int) float64 { return s[0][i].Bytes })),
	)
}

// median returns the median over the rounds of a value.
func median(s [][]sample, value func(round int) float64) float64 {
	values := make([]float64, len(s[0]))
	for round := range values {
		values[round] = value(round)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func count(n float64) string {
	if n < 100 {
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.0f", n)
}

func duration(nanoseconds float64) string {
	if nanoseconds < float64(time.Millisecond) {
		return fmt.Sprintf("%.0f µs", nanoseconds/1e3)
	}
	return fmt.Sprintf("%.1f ms", nanoseconds/1e6)
}

func size(bytes float64) string {
	if bytes < mebibyte/2 {
		return fmt.Sprintf("%.1f KiB", bytes/1024)
	}
	return fmt.Sprintf("%.2f MiB", bytes/mebibyte)
}
