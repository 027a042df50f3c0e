// Package vendors checks the providers' requests against the types of the vendors'
// own Go SDKs. It needs no network and no key.
package vendors
