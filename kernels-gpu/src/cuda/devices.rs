//! Starting the driver, and what it says of its devices.

use std::ffi::{CStr, c_char};

use super::api::{self, Result, call, driver, unfit};
use super::libraries::{self, Library, OLDEST};
use crate::GpuError;

/// Proof that the driver is loaded and started.
#[derive(Clone, Copy, Debug)]
pub struct Driver(());

/// What the driver says of a device.
#[derive(Clone, Debug)]
pub struct Properties {
    pub handle: driver::CUdevice,
    pub name: String,
    /// Tells it from every other card.
    pub uuid: [u8; 16],
    pub bytes: usize,
    /// As in `sm_90`.
    pub architecture: i32,
    /// The peak in single and in double precision, without tensor cores.
    pub flops_per_second: [f64; 2],
    pub max_pitch: usize,
}

impl Driver {
    pub fn load(found: &mut Vec<Library>) -> Result<Self> {
        // SAFETY: each function is called after it has been seen to be there.
        unsafe {
            let (name, cure) = (api::DRIVER.library, "it comes with NVIDIA's driver");
            // A program's own cudarc must meet the same driver, so this one is cudarc's to find.
            let loaded = driver::is_culib_present().then(|| driver::culib());
            let loaded = loaded.ok_or(GpuError::Missing { library: name, cure })?;
            let (path, mut both) = (libraries::check(&api::DRIVER, loaded)?, 0);
            api::DRIVER.loaded.get_or_init(|| loaded);
            call!(cuDriverGetVersion(&mut both))?;
            let major = both / 1000;
            found.push(Library { name, version: [major, both % 1000 / 10], path });
            if major < OLDEST || super::stream::elapsed_function().is_none() {
                return unfit(
                    name,
                    format!("the driver is too old; it must support CUDA {OLDEST}"),
                );
            }
            match api::cuInit(0) {
                driver::CUresult::CUDA_ERROR_NO_DEVICE => Err(GpuError::NoDevice { count: 0 }),
                status => {
                    api::checked("cuInit of libcuda", status as u32, status).map(|()| Self(()))
                }
            }
        }
    }

    pub fn devices(self) -> Result<Vec<Properties>> {
        let mut count = 0;
        // SAFETY: the driver is started.
        unsafe { call!(cuDeviceGetCount(&mut count)) }?;
        (0..count).map(|number| self.properties(number)).collect()
    }

    pub fn can_access(self, device: &Properties, peer: &Properties) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the driver is started.
        unsafe { call!(cuDeviceCanAccessPeer(&mut can, device.handle, peer.handle)) }
            .map(|()| can == 1)
    }

    fn properties(self, number: i32) -> Result<Properties> {
        use driver::CUdevice_attribute::*;
        let (mut handle, mut bytes, mut name) = (0, 0, [0u8; 256]);
        let mut uuid = driver::CUuuid { bytes: [0; 16] };
        // SAFETY: the driver is started, and the name's last byte stays zero.
        unsafe {
            call!(cuDeviceGet(&mut handle, number))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast::<c_char>(), 255, handle))?;
            call!(cuDeviceGetUuid_v2(&mut uuid, handle))?;
            call!(cuDeviceTotalMem_v2(&mut bytes, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the driver is started.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, handle)) }.map(|()| value)
        };
        // A multiprocessor has up to 128 lanes, and the clock is in kHz.
        let single = 256e3
            * f64::from(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?)
            * f64::from(attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?);
        let ratio = attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?.max(1);
        Ok(Properties {
            handle,
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            uuid: bytemuck::cast(uuid.bytes),
            bytes,
            architecture: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            flops_per_second: [single, single / f64::from(ratio)],
            max_pitch: attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)?.unsigned_abs() as usize,
        })
    }
}
