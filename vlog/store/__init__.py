"""Where a log is kept. The store holds and finds rows; it vouches for none of them."""
