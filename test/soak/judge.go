package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// A bound is how many times its early value a figure may be in the end.
type bound struct {
	name   string
	factor float64
	of     func(sample) int
}

func bounds() []bound {
	all := []bound{{"p99 in µs", 2, func(s sample) int { return int(s.p99.Microseconds()) }}}
	add := func(who string, of func(sample) usage) {
		all = append(all,
			bound{who + " heap in KiB", 1.15, func(s sample) int { return of(s).HeapKiB }},
			bound{who + " RSS in KiB", 1.15, func(s sample) int { return of(s).ResidentKiB }},
			bound{who + " descriptors", 1, func(s sample) int { return of(s).Descriptors }},
			bound{who + " goroutines", 1, func(s sample) int { return of(s).Goroutines }})
	}
	add("host", func(s sample) usage { return s.host })
	add("server", func(s sample) usage { return s.server })
	return all
}

// judge compares the last quarter of the rounds with the second, since the first
// is the warm-up. It takes medians, so that one disturbed round decides nothing.
func judge(samples []sample, faults error, out io.Writer) error {
	misses, quarter := []error{faults}, len(samples)/4
	for _, b := range bounds() {
		early, late := median(samples[quarter:2*quarter], b.of), median(samples[len(samples)-quarter:], b.of)
		if early == 0 {
			fmt.Fprintf(out, "%-20s not measured on this system\n", b.name)
			continue
		}
		verdict, ratio := "ok", float64(late)/float64(early)
		if ratio > b.factor {
			verdict = "MISS"
			misses = append(misses, fmt.Errorf("%s grew from %d to %d", b.name, early, late))
		}
		fmt.Fprintf(out, "%-20s %7d -> %7d  x%.3f, at most x%.2f  %s\n", b.name, early, late, ratio, b.factor, verdict)
	}
	return errors.Join(misses...)
}

func median(samples []sample, of func(sample) int) int {
	values := make([]int, len(samples))
	for i, s := range samples {
		values[i] = of(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}
