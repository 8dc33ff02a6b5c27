"""The built-in methods, in the order of reports. Each is a folder, whose spec.py defines `SPEC`."""

BUILT_IN = (
    "solo",
    "input_sharing",
    "edge_ensemble",
    "centralised",
    "cefi",
    "cefi_auto",
    "cefi_strict",
    "cefi_plus",
    "cefi_moments",
    "cefi_deep",
    "fed_aux",
    "selective_fd",
    "analytic",
    "ds_fl",
    "fed_et",
    "fed_et_lambda0",
    "fed_df",
    "fed_avg",
)
