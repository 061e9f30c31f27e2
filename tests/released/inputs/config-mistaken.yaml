poll_intervall: 1s
