// Package tcp moves payloads straight between socket and window, except that up to 256 bytes are copied beside their
// header on sending, and up to 8 KiB are read along with the headers on receiving.
package tcp
