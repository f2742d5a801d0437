"""Plan blocks of runs that share shapes; batch, shard or ship them; store what is finished."""
