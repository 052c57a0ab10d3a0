from vidloci.core._telemetry import opt_out as _opt_out

_opt_out()
