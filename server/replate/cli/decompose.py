from replate.cli import arguments, options


@options.job_command
def decompose(plate: options.Plate, passes: options.Passes = None, layer: options.Layer = None) -> options.Fields:
    """Split a shot into albedo, normal, material, irradiance and residual."""
    return {"plate": plate, "passes": arguments.names(passes, all_means=()), "layer": layer}
