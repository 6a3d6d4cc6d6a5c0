package kbucket

// K is how many contacts a reply lists, and how many nodes store a key (BEP 5).
const K = 8
