package roots_test

import (
	"fmt"
	"log"

	"github.com/patchbay/patchbay/roots"
)

func ExampleSet() {
	set, err := roots.New("projects/site")
	if err != nil {
		log.Fatal(err)
	}
	// Servers that were given set.Handler() follow later changes.
	if err := set.Add("projects/release notes"); err != nil {
		log.Fatal(err)
	}
	for _, root := range set.List() {
		fmt.Println(root.Name)
	}
	// Output:
	// site
	// release notes
}
